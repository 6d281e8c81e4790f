// What else users call: each verb as a whole process, and one decision on large inputs.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { DryRun } from '../dist/core/policy/dry-run.js';
import { compileManifest } from '../dist/nodes/compile-manifest.js';
import { writeKeystore } from '../dist/sros2/keystore/write.js';
import { Deployment, twist } from '../test/support/deployment.js';
import { CLI, interlock, scratch } from '../test/support/process.js';

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function timed(runs, work) {
  const samples = Array.from({ length: runs }, (_, index) => {
    const began = performance.now();
    work(index);
    return performance.now() - began;
  });
  return { ms: Number(median(samples).toPrecision(3)) };
}

function verb(args, runs = 5) {
  return timed(runs, () => {
    const { status, stderr } = spawnSync(process.execPath, [CLI, ...(typeof args === 'function' ? args() : args)], {
      maxBuffer: 1 << 28,
    });
    if (status > 1) throw new Error(`${stderr}`);
  });
}

function withRules(dir, count) {
  const manifest = parse(readFileSync(join(dir, 'manifest.yaml'), 'utf8'));
  const rule = (_, index) => ({
    id: `r${index}`,
    when: `action.linear.x > ${100 + index}.0 && !state.estop.data`,
    verdict: 'deny',
  });
  manifest.actions['base.velocity'].rules.unshift(...Array.from({ length: count }, rule));
  const file = join(scratch(), 'manifest.yaml');
  writeFileSync(file, stringify(manifest));
  return file;
}

/** One decision, from the proposed value to its canonical form. The state is new each time, so nothing is cached. */
async function decision(dir, file, action, value, state) {
  const { policy } = await compileManifest(dir, file ?? join(dir, 'manifest.yaml'));
  const run = new DryRun(policy);
  return timed(300, (index) => {
    const fresh = Object.entries({ estop: { data: false }, ...state }).map(([name, value]) => [
      name,
      { observation: { value: { ...value } }, ageMs: 0 },
    ]);
    const proposal = { proposer: 'planner', action, value, at: index * 100 };
    const { verdict, reason, detail } = run.decide(proposal, Object.fromEntries(fresh));
    if (verdict === 'deny') throw new Error(`${reason} ${detail}`);
  });
}

const scanOf = (rays) => ({
  scan: {
    angle_min: 0,
    angle_max: 2 * Math.PI,
    angle_increment: (2 * Math.PI) / rays,
    range_min: 0.1,
    range_max: 10,
    ranges: new Float32Array(rays).fill(5),
  },
});

function trajectoryOf(count) {
  const name = [1, 2, 3, 4, 5, 6].map((joint) => `joint_${joint}`);
  const point = (_, index) => ({
    positions: name.map((_, joint) => Math.sin((index + 1) / 500) / (joint + 1)),
    time_from_start: { sec: Math.floor((index + 1) / 100), nanosec: ((index + 1) % 100) * 1e7 },
  });
  const rest = name.map(() => 0);
  return [
    { joint_names: name, points: Array.from({ length: count }, point) },
    { joints: { name, position: rest, velocity: rest, effort: [] } },
  ];
}

async function untilReady(startNode) {
  const samples = [];
  for (let run = 0; run < 3; run++) {
    const began = performance.now();
    const node = await startNode();
    samples.push(performance.now() - began);
    await node.stop();
  }
  return { ms: Math.round(median(samples)) };
}

export async function benchCalls() {
  const [base, arm, old, wider] = [scratch(), scratch(), scratch(), scratch()];
  interlock(['demo', '--dir', base]);
  interlock(['init', arm, '--template', 'arm']);
  const [on, keystore, exported] = [['--dir', base], join(base, 'keystore'), join(scratch(), 'log.jsonl')];
  writeFileSync(exported, interlock(['log', 'export', ...on]).stdout);
  const fleet = (extra) =>
    Object.fromEntries(
      Array.from({ length: 1000 }, (_, n) => [
        `/robot_${n}`,
        { publish: [`rt/r${n}/*`, ...(n === 500 ? extra : [])], subscribe: ['rt/clock'] },
      ]),
    );
  await Promise.all([
    writeKeystore(old, fleet([]), { domain: 0 }),
    writeKeystore(wider, fleet(['rt/cmd_*']), { domain: 0 }),
  ]);
  const [rules, deployment] = [withRules(base, 500), new Deployment(base)];
  const domain = ['--domain', `${deployment.manifest.execution_boundaries[0].protection.configuration.domain}`];
  const permissions = [
    '--permissions',
    join(keystore, 'enclaves/planner/permissions.p7s'),
    '--subject',
    'CN=/planner',
    ...domain,
  ];
  return {
    verbs: {
      'node alone': timed(5, () => spawnSync(process.execPath, ['-e', '0'])),
      '--help': verb(['--help']),
      init: verb(() => ['init', scratch()]),
      demo: verb(['demo'], 3),
      'runtime, until ready': await untilReady(() => deployment.startRuntime()),
      'adapter, until ready': await untilReady(() => deployment.startAdapter()),
      'bundle build': verb(['bundle', 'build', ...on]),
      'bundle activate': verb(['bundle', 'activate', ...on]),
      'audit --dir': verb(['audit', ...on]),
      audit: verb([
        'audit',
        keystore,
        '--topic',
        '/cmd_vel',
        '--adapter',
        '/base_adapter',
        '--proposer',
        '/planner',
        ...domain,
      ]),
      'who-can': verb(['who-can', 'publish', '/cmd_vel', '--keystore', keystore, ...domain]),
      can: verb(['can', 'publish', '--dds-topic', 'rt/cmd_vel', ...permissions]),
      diff: verb(['diff', keystore, keystore]),
      'diff, 1,000 enclaves': verb(['diff', old, wider], 3),
      'keystore create': verb(['keystore', 'create', ...on]),
      'policy test': verb(['policy', 'test', ...on]),
      'policy test, 500 rules': verb(['policy', 'test', '--manifest', rules, ...on]),
      'policy replay': verb(['policy', 'replay', ...on]),
      'log show': verb(['log', 'show', ...on]),
      'log verify': verb(['log', 'verify', exported, ...on]),
      approve: verb(['approve', ...on]),
      revoke: verb(['revoke', '--all', ...on]),
    },
    decisions: {
      'mobile base, 360 rays': await decision(base, undefined, 'base.velocity', twist(1), scanOf(360)),
      'mobile base, 2,000 rays': await decision(base, undefined, 'base.velocity', twist(1), scanOf(2000)),
      'mobile base, 500 rules': await decision(base, rules, 'base.velocity', twist(1), scanOf(360)),
      'arm, 10 points': await decision(arm, undefined, 'arm.trajectory', ...trajectoryOf(10)),
      'arm, 1,000 points': await decision(arm, undefined, 'arm.trajectory', ...trajectoryOf(1000)),
    },
  };
}
