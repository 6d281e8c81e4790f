import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { parse, stringify } from 'yaml';
import { layout } from '../../dist/deployment/files.js';
import { shiftedClock, YEAR_MS } from '../support/clock-shift.js';
import { PROPOSALS, TWIST, twist } from '../support/deployment.js';
import { interlock, scratch, until } from '../support/process.js';
import { deployments, logged } from './support.js';

describe('mistakes with keys, clocks and trust.yaml on a running robot', function () {
  this.timeout(120_000);
  const deploy = deployments();
  let deployment;
  let robot;
  beforeEach(async () => {
    deployment = await deploy(({ actions, execution_boundaries: [boundary] }) => {
      actions['base.velocity'].rules.unshift({
        id: 'back',
        when: 'action.linear.x < 0.0',
        verdict: 'require_approval',
      });
      boundary.requirements.runtime_attestation.interval_ms = 20_000;
    });
    robot = await deployment.startRobot();
  });
  afterEach(() => deployment.stop());

  const succeeds = (line, dir = deployment.dir, env = deployment.env) => {
    const run = interlock([...line.split(' '), '--dir', dir, '--json'], { env });
    assert.equal(run.status, 0, run.stderr);
    return run.json;
  };
  const editKeys = (edit) => {
    const trust = parse(readFileSync(layout.trust(deployment.dir), 'utf8'));
    writeFileSync(layout.trust(deployment.dir), stringify({ ...trust, keys: edit(trust.keys) }));
  };
  const drives = async (speed) => {
    await robot.drive(speed);
    await robot.reaches(speed);
  };

  it('takes a revocation at once, and a bundle later, that came while trust.yaml was unreadable', async () => {
    const laptop = scratch();
    cpSync(deployment.dir, laptop, { recursive: true, verbatimSymlinks: true, filter: (path) => !/state$/.test(path) });
    const { file } = succeeds('revoke --all', laptop);
    writeFileSync(layout.manifest(laptop), stringify({ ...deployment.manifest, version: 2 }));
    const bundle = succeeds('bundle build', laptop);

    writeFileSync(layout.trust(deployment.dir), 'keys: [');
    cpSync(file, join(layout.inbox(deployment.dir), basename(file)));
    cpSync(bundle.file, layout.bundle(deployment.dir, 'active'));
    const nodes = [robot.runtime, robot.adapter];
    await until(() => nodes.every(({ output }) => output.includes('revocation: floor')), 'the revocation');
    await until(() => robot.runtime.output.includes('bundle_refused'));

    cpSync(layout.trust(laptop), layout.trust(deployment.dir));
    await until(async () => (await deployment.status()).policy_digest === bundle.digest, 'the bundle');
  });

  it('drives on after a floor from a year ahead, also with its operator removed and a new ledger', async () => {
    succeeds('revoke --all', deployment.dir, shiftedClock(YEAR_MS));
    await until(() => robot.adapter.output.includes('revocation: floor'));
    await drives(0.1);

    for (const line of ['key rotate operator', 'bundle build', 'bundle activate']) succeeds(line);
    editKeys((keys) => keys.filter(({ role, not_after }) => role !== 'operator' || !not_after));
    await robot.adapter.stop();
    const state = dirname(layout.log(deployment.dir));
    for (const name of readdirSync(state)) if (name.startsWith('adapter.')) rmSync(join(state, name));
    await deployment.startAdapter();
    await drives(0.2);
  });

  for (const owner of ['runtime', 'base_adapter']) {
    it(`stops before the ${owner}'s rotated key ends, and a late bundle brings it back`, async () => {
      await drives(0.1);
      succeeds(`key rotate ${owner}`);
      const end = Date.now() + 6000;
      editKeys((keys) => keys.map((key) => (key.not_after ? { ...key, not_after: new Date(end).toISOString() } : key)));
      await deployment.unhealthy('expiring');
      await robot.reaches(0);
      await until(() => Date.now() > end + 2500);
      assert.equal(robot.speeds().at(-1), 0);

      for (const line of ['bundle build', 'bundle activate']) succeeds(line);
      await drives(0.2);
      const exported = join(scratch(), 'log.jsonl');
      writeFileSync(exported, deployment.cli('log', 'export').stdout);
      assert.equal(succeeds(`log verify ${exported}`).outside_window, undefined);
    });
  }

  it('approves with the key that the live bundle lists, while a newer one waits for its bundle', async () => {
    succeeds('key rotate approver');
    await robot.planner.publish(PROPOSALS, TWIST, twist(-0.2));
    const { decision_id } = await logged(deployment, 'decision', ({ verdict }) => verdict === 'require_approval');
    succeeds(`approve ${decision_id} --yes`);
    await until(() => robot.speeds().includes(-0.2));
  });
});
