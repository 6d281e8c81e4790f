import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadAuthority } from '../../dist/sros2/keystore/certificates.js';
import { signSmime } from '../../dist/sros2/keystore/sign.js';
import { until } from '../support/process.js';
import { deployments, onBothDrivers } from './support.js';

/** Time for a busy machine to start four nodes and drive. */
const LIFETIME_MS = 30_000;

/** Signs an enclave's permissions again, with another end. */
function endGrantAt({ dir }, enclave, end) {
  const file = (name) => join(dir, 'keystore', name);
  const read = (name) => readFileSync(file(name), 'utf8');
  const ca = loadAuthority({
    certificate: read('public/permissions_ca.cert.pem'),
    key: read('private/permissions_ca.key.pem'),
  });
  const stem = `enclaves${enclave}/permissions`;
  const xml = read(`${stem}.xml`).replace(/(?<=<not_after>)[^<]*/, new Date(end).toISOString().slice(0, 19));
  writeFileSync(file(`${stem}.xml`), xml);
  writeFileSync(file(`${stem}.p7s`), signSmime(ca, xml));
}

onBothDrivers('a keystore that expires', (driver) => {
  const deploy = deployments();

  it("stops the base and turns unhealthy first, whether it is the adapter's grant or the base's renewed one", async function () {
    this.timeout(3 * LIFETIME_MS);
    const inDomain = (domain) => (manifest) =>
      (manifest.execution_boundaries[0].protection.configuration.domain = domain);
    const [lapsing, renewed] = [await deploy(inDomain(61), { driver }), await deploy(inDomain(62), { driver })];
    const end = Math.floor((Date.now() + LIFETIME_MS) / 1000) * 1000;

    async function driveUntilTheEnd(deployment, enclave, meanwhile = () => {}) {
      deployment.env.TZ = 'UTC';
      endGrantAt(deployment, enclave, end);
      const robot = await deployment.startRobot();
      await robot.drive(0.2);
      await robot.reaches(0.2);
      await meanwhile();
      await sleep(end - Date.now() + 1000);
      assert.equal(robot.speeds().at(-1), 0, `the last command when the grant of ${enclave} has ended`);
      const warning = deployment.records('boundary_health').find(({ reason }) => reason.endsWith('expiring'));
      assert.equal(warning.state, 'unhealthy');
      assert.ok(warning.at < end);
      assert.equal((await deployment.status()).boundaries[0].healthy, false);
    }

    await Promise.all([
      driveUntilTheEnd(lapsing, '/base_adapter'),
      driveUntilTheEnd(renewed, '/base', () => {
        endGrantAt(renewed, '/base', end + 1000 * 86_400_000);
        const findings = async () => (await renewed.status()).boundaries[0].validation.findings;
        return until(async () => (await findings()).some(({ code }) => code === 'restart-needed'), 'the renewal');
      }),
    ]);
  });
});
