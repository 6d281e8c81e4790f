import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { canonical, digest } from '../../dist/core/protocol/canonical.js';
import { seal } from '../../dist/core/protocol/signing.js';
import { loadSigner, readTrust } from '../../dist/deployment/keys/trust.js';
import { readManifest } from '../../dist/deployment/manifest/read.js';
import { defaultDriver } from '../../dist/ros2/drivers/open.js';
import { createFromDeployment } from '../../dist/sros2/keystore/deployment.js';
import { skipBecause } from '../ros2/support/rmw.js';
import { Deployment, smallManifest, twist } from '../support/deployment.js';
import { until } from '../support/process.js';

export const AUTHORIZED = ['/interlock/authorized/base_adapter', 'interlock_msgs/msg/AuthorizedAction'];
export const RECEIPTS = ['/interlock/receipts/base_adapter', 'interlock_msgs/msg/Receipt'];
export const CONTROL = ['/interlock/control/base_adapter', 'interlock_msgs/msg/Signed'];
export const STATUS = ['/interlock/status/base_adapter', 'interlock_msgs/msg/Signed'];

/** Declares a suite once for each driver. */
export function onBothDrivers(title, suite) {
  for (const driver of ['cyclonedds', 'rclnodejs']) {
    describe(`${title}, on ${driver}`, () => {
      before(function () {
        if (driver === 'rclnodejs' && defaultDriver() !== driver) skipBecause(this, 'ROS 2 is not sourced');
      });
      suite(driver);
    });
  }
}

/** Whether DDS refused an endpoint on this name. A wrong type or a fault in the test is another error. */
export const refusalOf = (name) => (error) => error.code === 'refused' && error.message.includes(name);

/** In good order, since the stop after a killed adapter would go on for seconds. */
export const shutDown = ({ processes }) => Promise.all(processes.map((child) => child.stop()));

/** Gives a function that makes deployments, which are stopped when the suite ends. */
export function deployments() {
  const made = [];
  after(() => Promise.all(made.map(shutDown)));
  return async (edit = () => {}, options = {}) => {
    const manifest = smallManifest();
    edit(manifest);
    return made[made.push(await Deployment.create(manifest, options)) - 1];
  };
}

/** Lets the planner publish /cmd_vel, as an owner would, through policy.xml. Gives the function that undoes it. */
export async function widen({ dir }) {
  const file = join(dir, 'policy.xml');
  const sign = (text) => {
    writeFileSync(file, text);
    return createFromDeployment(dir, readManifest(join(dir, 'manifest.yaml')).manifest);
  };
  const before = readFileSync(file, 'utf8');
  await sign(before.replace(/node="planner">\s*<topics publish="ALLOW">/, '$&<topic>cmd_vel</topic>'));
  return () => sign(before);
}

/** A fresh authorization of a speed, modelled on the last real one, and signed with the runtime's own key. */
export function mint(
  deployment,
  speed,
  fields = {},
  signer = loadSigner(deployment.dir, readTrust(deployment.dir), 'runtime'),
) {
  const model = JSON.parse(deployment.records('decision').findLast(({ envelope }) => envelope).envelope.body);
  const [id, parameters, iat] = [randomBytes(16).toString('hex'), canonical(twist(speed)), Date.now()];
  const fresh = { envelope_id: id, decision_id: id, request_id: id, nonce: id, sequence: iat * 1000 };
  const timed = { iat, exp: iat + model.exp - model.iat, parameters_digest: digest(parameters) };
  const { body, signature } = seal('envelope', { ...model, ...fresh, ...timed, ...fields }, signer);
  return { envelope: body, signature, parameters, approval: '', approval_signature: '' };
}

/** A node in the runtime's enclave, which may write the link. `offer` gives the reason in the adapter's receipt. */
export async function onTheLink(deployment) {
  const party = await deployment.party('/interlock_runtime', { name: 'intruder' });
  for (const topic of [RECEIPTS, STATUS]) await party.subscribe(...topic);
  await until(async () => (await party.listeners(...AUTHORIZED)) && party.heard(STATUS[0]).length, 'the link');
  const offer = async (message) => {
    const earlier = party.heard(RECEIPTS[0]).length;
    const answer = () =>
      party
        .heard(RECEIPTS[0])
        .slice(earlier)
        .find(({ body }) => body.includes(digest(message.envelope)));
    await party.publish(...AUTHORIZED, message);
    return (await until(answer, 'a receipt')).reason;
  };
  return { party, offer, session: () => JSON.parse(party.heard(STATUS[0]).at(-1).body).session_id };
}

/** Waits for a record that passes `test`. */
export function logged(deployment, type, test) {
  return until(() => deployment.records(type).findLast(test), `a ${type} record where ${test}`);
}
