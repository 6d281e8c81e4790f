// The chains that the path benchmark compares. Each has its own domain, the same governance and a probe.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { LOOPBACK_ENV } from '../dist/ros2/drivers/loopback.js';
import { writeKeystore } from '../dist/sros2/keystore/write.js';
import { sourcedRmw } from '../test/ros2/support/rmw.js';
import { Deployment, PROPOSALS, smallManifest } from '../test/support/deployment.js';
import { killWithChildren, nodeProcessOf, scratch, start, until } from '../test/support/process.js';

const env = { ...process.env, ...LOOPBACK_ENV };
const here = (file) => fileURLToPath(new URL(file, import.meta.url));
let domains = 0;
const nodeOptions = (name, keystore, domain) => ({
  name,
  namespace: '',
  domain,
  security: { keystore, enclave: `/${name}` },
});

/** The embedded driver wherever it can be, so that chains compare. Secured, it does not mix with Fast DDS. */
const probeDriver = (chain) =>
  chain === 'cyclonedds' || sourcedRmw() === 'rmw_cyclonedds_cpp' ? 'cyclonedds' : 'rclnodejs';

/** Puts a probe at both ends of running nodes, and waits for a command to get through. */
async function probed(chain, nodes, keystore, domain, source, sink) {
  const options = nodeOptions('planner', keystore, domain);
  const task = JSON.stringify({ driver: probeDriver(chain), options, source, sink });
  const probe = start(process.execPath, [here('probe.js'), task], {
    env,
    serialization: 'advanced',
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  const all = [probe, ...nodes];
  const died = Promise.race(all.map((child) => child.exited.then(() => Promise.reject(new Error(child.output)))));
  const reply = async () => (await Promise.race([once(probe, 'message'), died]))[0];
  await reply();
  const trial = (rate, seconds) => probe.send({ rate, seconds }) && reply();
  await until(async () => (await trial(100, 0.05)).lost === 0, 'a command to get through');
  return { nodes, trial, stop: () => Promise.all(all.map(killWithChildren)) };
}

async function openKeystore() {
  const [keystore, domain] = [scratch(), ++domains];
  const topics = ['ros_discovery_info', 'rt/*', 'rq/*', 'rr/*'];
  const grants = ['/planner', '/first', '/second'].map((enclave) => [enclave, { publish: topics, subscribe: topics }]);
  await writeKeystore(keystore, Object.fromEntries(grants), { domain });
  return { keystore, domain };
}

export async function bareRelays(driver) {
  const { keystore, domain } = await openKeystore();
  const relay = (name, from, to) =>
    start(
      process.execPath,
      [here('relay.js'), JSON.stringify({ driver, options: nodeOptions(name, keystore, domain), from, to })],
      { env },
    );
  return probed(
    driver,
    [relay('first', '/in', '/mid'), relay('second', '/mid', '/out')],
    keystore,
    domain,
    '/in',
    '/out',
  );
}

/** The actor always syncs before it acts. `deciderSync` is NORMAL to sync no more than Interlock does, or FULL. */
export async function rclpyGate(deciderSync) {
  const [{ keystore, domain }, folder] = [await openKeystore(), scratch()];
  const security = { ROS_SECURITY_ENABLE: 'true', ROS_SECURITY_STRATEGY: 'Enforce', ROS_SECURITY_KEYSTORE: keystore };
  for (const role of ['decider', 'actor']) writeFileSync(join(folder, role), randomBytes(32));
  const half = (role, sync, enclave) =>
    start('python3', [here('rclpy_gate.py'), role, folder, sync, '--ros-args', '-e', enclave], {
      env: { ...env, ...security, ROS_DOMAIN_ID: `${domain}` },
    });
  return probed(
    'rclpy',
    [half('decider', deciderSync, '/first'), half('actor', 'FULL', '/second')],
    keystore,
    domain,
    '/in',
    '/out',
  );
}

/** Real nodes with a velocity limit and a keystore of ten enclaves. Only the proposer's rate limit is not the default. */
export async function interlock(driver, { durability = 'synced', mode = 'periodic', logMaxMb } = {}) {
  const manifest = smallManifest();
  const [boundary] = manifest.execution_boundaries;
  const domain = ++domains;
  manifest.proposers.planner.max_rate_hz = 1_000_000;
  manifest.runtime = { log_max_mb: logMaxMb };
  Object.assign(manifest.actions['base.velocity'], {
    durability,
    ttl_ms: 200,
    safe_action: { after_ms: 300, value: {} },
  });
  boundary.protection.configuration.domain = domain;
  boundary.requirements.runtime_attestation = { mode, interval_ms: 1000 };
  const enclave = (path, topic) =>
    `<enclave path="${path}"><profiles><profile ns="/" node="node"><topics subscribe="ALLOW"><topic>${topic}</topic></topics></profile></profiles></enclave>`;
  const others = Array.from({ length: 7 }, (_, index) => enclave(`/other_${index}`, '/odom'));
  const policy = `<policy version="0.2.0"><enclaves>${enclave('/planner', '/cmd_vel')}${others.join('')}</enclaves></policy>`;
  const deployment = await Deployment.create(manifest, { policy, driver });
  const nodes = await Promise.all([deployment.startRuntime(), deployment.startAdapter()]);
  return {
    deployment,
    ...(await probed(driver, nodes, join(deployment.dir, 'keystore'), domain, PROPOSALS, '/cmd_vel')),
  };
}

/** A node's resident memory, and the CPU time of all its threads. An adapter's supervisor is not counted. */
export function usage(node) {
  const { pid } = nodeProcessOf(node);
  const kilobytes = (key) => Number(readFileSync(`/proc/${pid}/status`, 'utf8').match(`${key}:\\s*(\\d+)`)[1]);
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return {
    mb: Math.round(kilobytes('VmRSS') / 1024),
    peak_mb: Math.round(kilobytes('VmHWM') / 1024),
    cpu_ms: (Number(user) + Number(system)) * 10,
  };
}
