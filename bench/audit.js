// `interlock audit` as a whole process, beside a shell loop of `openssl smime -verify` over the same enclaves.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { ddsTopics, PARAMETER_SERVICES, unite } from '../dist/sros2/grants.js';
import { grants, ROBOT, testKeystore } from '../test/support/keystore.js';
import { CLI } from '../test/support/process.js';

const LOOP = `for file in $(find "$1/enclaves" -name permissions.p7s); do
  openssl smime -verify -text -in "$file" -CAfile "$1/public/permissions_ca.cert.pem" 2>&1 || exit 1
done`;

/** What `ros2 security` grants an ordinary node: its parameter services both ways, logging, time and its own topics. */
function nodeGrants(node) {
  const services = PARAMETER_SERVICES.flatMap((name) =>
    ['request', 'reply'].map((side) => ddsTopics(side, `${node}/${name}`)),
  );
  return unite([
    grants(['rt/rosout', 'rt/parameter_events', `rt${node}/out`], ['rt/clock', 'rt/parameter_events', `rt${node}/in`]),
    ...services,
  ]);
}

/** The median of several runs, in seconds: on the clock, and of CPU time over all threads and child processes. */
function timed(runs, script, ...args) {
  const samples = Array.from({ length: runs }, () => {
    const command = `TIMEFORMAT='%R %U %S'; time { ${script}; } >/dev/null`;
    const { status, stderr } = spawnSync('bash', ['-c', command, 'bash', ...args], {
      encoding: 'utf8',
      env: { ...process.env, LC_ALL: 'C', ROS_DOMAIN_ID: '0' },
    });
    if (status !== 0) throw new Error(`${script} exited with ${status}: ${stderr}`);
    const [wall, user, system] = stderr.trim().split('\n').at(-1).split(' ').map(Number);
    return { wall_s: wall, cpu_s: Number((user + system).toFixed(3)) };
  });
  return samples.sort((one, other) => one.wall_s - other.wall_s)[runs >> 1];
}

async function measure(count, grantsOf, withLoop) {
  const nodes = Array.from({ length: count - Object.keys(ROBOT).length }, (_, index) => `/robot_${index}/node`);
  const { path } = await testKeystore({ ...ROBOT, ...Object.fromEntries(nodes.map((node) => [node, grantsOf(node)])) });
  const interlock = timed(
    3,
    '"$1" "$2" audit "$3" --topic /cmd_vel --adapter /adapter --proposer /planner',
    process.execPath,
    CLI,
    path,
  );
  if (!withLoop) return { enclaves: count, interlock };
  const loop = timed(1, LOOP, path);
  const ratio = (key) => Number((loop[key] / interlock[key]).toFixed(1));
  return { enclaves: count, interlock, openssl_loop: loop, speedup: ratio('wall_s'), cpu_speedup: ratio('cpu_s') };
}

export async function benchAudit() {
  return {
    small_grants: await measure(1000, (node) => grants([`rt${node}/out`], [`rt${node}/in`]), true),
    stock_grants: await measure(1000, nodeGrants, true),
    stock_grants_10k: await measure(10_000, nodeGrants, false),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(JSON.stringify(await benchAudit(), null, 2));
