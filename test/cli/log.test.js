import assert from 'node:assert/strict';
import { closeSync, cpSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import rosmsg from '@foxglove/rosmsg';
import { MessageWriter } from '@foxglove/rosmsg2-serialization';
import { McapWriter, TempBuffer } from '@mcap/core';
import Sqlite from 'better-sqlite3';
import { shiftedClock, YEAR_MS } from '../support/clock-shift.js';
import { PROPOSALS, twist } from '../support/deployment.js';
import { CLI, interlock, scratch, start, until } from '../support/process.js';

describe('the log and policy replay, after a real run', () => {
  let [dir, lines, slower] = [];
  const cli = (...args) => interlock([...args, '--dir', dir]);
  const saved = (content, name = 'file') => {
    const file = join(scratch(), name);
    writeFileSync(file, content);
    return file;
  };
  const shown = (...filters) =>
    cli('log', 'show', '--json', ...filters)
      .stdout.split('\n')
      .filter(Boolean)
      .map(JSON.parse);

  before(() => {
    dir = scratch();
    assert.equal(cli('demo').status, 0);
    lines = cli('log', 'export').stdout.trimEnd().split('\n');
    slower = saved(readFileSync(join(dir, 'manifest.yaml'), 'utf8').replace('linear: 0.5', 'linear: 0.15'));
  });

  it('filters', () => {
    assert.deepEqual(
      shown('--verdict', 'deny').map(({ reason }) => reason),
      ['schema: non_finite'],
    );
    assert.deepEqual(
      shown('--proposer', 'planner', '--limit', '2').map(({ verdict }) => verdict),
      ['deny', 'allow'],
    );
    assert.deepEqual([shown('--proposer', 'teleop'), shown('--since', '2999-01-01')], [[], []]);
    assert.equal(shown('--reason', 'STOP_').length, 4);
  });

  it('tells one decision from proposal to receipt', () => {
    const [{ decision_id }] = shown('--verdict', 'replace');
    const story = /proposal .*linear\.x=3\n.*builtin\.velocity_limits.*replaced by.*authorization.*receipt .* enacted/s;
    assert.match(cli('log', 'show', decision_id).stdout, story);
    assert.equal(cli('log', 'show', 'abc-1').status, 1);
  });

  it('verifies an export with public keys alone, also as Windows saves it', () => {
    const auditor = scratch();
    cpSync(join(dir, 'trust.yaml'), join(auditor, 'trust.yaml'));
    for (const text of [lines.join('\n'), `\uFEFF${lines.join('\r\n')}\r\n`]) {
      const { status, json } = interlock(['log', 'verify', saved(text), '--dir', auditor, '--json']);
      assert.deepEqual([status, json.records], [0, lines.length - 1]);
    }
  });

  it('exits 1 on an edit, a removal, a reordering, and a cut at either end', () => {
    const edited = lines.map((line) => line.replace('"verdict":"deny"', '"verdict":"allow"'));
    for (const tampered of [
      edited,
      lines.toSpliced(5, 1),
      lines.with(4, lines[5]).with(5, lines[4]),
      lines.slice(1),
      lines.slice(0, -1),
      [],
    ]) {
      assert.equal(cli('log', 'verify', saved(tampered.join('\n'))).status, 1);
    }
  });

  it('does not seal a database that was edited', () => {
    const copy = scratch();
    cpSync(dir, copy, { recursive: true });
    new Sqlite(join(copy, 'state/runtime.db')).exec(`UPDATE log SET line = replace(line, '"deny"', '"allow"')`).close();
    const { status, stdout, stderr } = interlock(['log', 'export', '--dir', copy]);
    assert.deepEqual([status, stdout.includes('"type":"seal"'), /was edited/.test(stderr)], [1, false, true]);
    rmSync(join(copy, 'state'), { recursive: true });
    assert.equal(interlock(['log', 'export', '--dir', copy]).status, 2);
  });

  it('says so when the disk is full', () => {
    const full = openSync('/dev/full', 'w');
    const { status, stderr } = interlock(['log', 'export', '--dir', dir], { stdio: ['ignore', full, 'pipe'] });
    closeSync(full);
    assert.deepEqual([status, /could not be written: ENOSPC/.test(stderr)], [2, true]);
  });

  it('exports and verifies a log whose checkpoints a retired key signed, and counts them', () => {
    const copy = scratch();
    cpSync(dir, copy, { recursive: true });
    const inCopy = (args, options) => interlock([...args, '--dir', copy], options);
    assert.equal(inCopy(['key', 'rotate', 'runtime'], { env: shiftedClock(-YEAR_MS) }).status, 0);
    const exported = inCopy(['log', 'export']);
    assert.equal(exported.status, 0, exported.stderr);
    const { status, stdout } = inCopy(['log', 'verify', saved(exported.stdout)]);
    assert.deepEqual([status, /Another \d+ were signed outside their key's window/.test(stdout)], [0, true]);
  });

  it('does not pass over a revocation that it cannot check, if it may be that of the sealing key', () => {
    const copy = scratch();
    cpSync(dir, copy, { recursive: true });
    const { kid } = JSON.parse(JSON.parse(lines.at(-1)).body);
    const { file } = interlock(['revoke', '--key', kid, '--dir', copy, '--json']).json;
    const whole = readFileSync(file, 'utf8');
    for (const damaged of [whole.slice(0, 20), whole.replace('"signature":"', '"signature":"A')]) {
      writeFileSync(file, damaged);
      const { status, stdout } = interlock(['log', 'verify', saved(lines.join('\n')), '--dir', copy]);
      assert.deepEqual([status, /may be revoked: .*revocation\./.test(stdout)], [1, true]);
    }
  });

  it('replays to the same decisions, and shows what a lower limit would change', () => {
    const same = cli('policy', 'replay', '--json');
    assert.deepEqual([same.status, same.json.decisions, same.json.changed], [0, 4, 0]);
    const { status, json } = cli('policy', 'replay', saved(lines.join('\n')), '--manifest', slower, '--json');
    assert.deepEqual([status, json.examples.map(({ after }) => after.authorized.linear.x)], [1, [0.15, 0.15]]);
    assert.match(cli('policy', 'replay', slower).stderr, /:1: not a log record/);
  });

  describe('of an MCAP bag', () => {
    const dependency = (name, fields) => `\n${'='.repeat(80)}\nMSG: ${name}\n${fields}`;
    const floats = (...names) => names.map((name) => `float32 ${name}`).join('\n');
    const DEFINITIONS = {
      'std_msgs/msg/Bool': 'bool data',
      'geometry_msgs/msg/Twist': `Vector3 linear\nVector3 angular${dependency('geometry_msgs/Vector3', 'float64 x\nfloat64 y\nfloat64 z')}`,
      'sensor_msgs/msg/LaserScan': [
        `std_msgs/Header header\n${floats('angle_min', 'angle_max', 'angle_increment', 'time_increment', 'scan_time', 'range_min', 'range_max')}`,
        '\nfloat32[] ranges\nfloat32[] intensities',
        dependency('std_msgs/Header', 'builtin_interfaces/Time stamp\nstring frame_id'),
        dependency('builtin_interfaces/Time', 'int32 sec\nuint32 nanosec'),
      ].join(''),
    };
    const scan = {
      angle_max: 6.265,
      angle_increment: Math.PI / 180,
      range_max: 10,
      ranges: new Array(360).fill(Infinity),
    };

    /** Ten commands at 0.2 m/s. The e-stop is pressed for the last three. */
    async function bag(commands, compress) {
      const zstd = createRequire(import.meta.url)('@foxglove/wasm-zstd');
      await zstd.isLoaded;
      const writable = new TempBuffer();
      const compressChunk = compress && ((data) => ({ compression: 'zstd', compressedData: zstd.compress(data) }));
      const writer = new McapWriter({ writable, compressChunk });
      await writer.start({ library: 'test', profile: 'ros2' });
      const channel = async (topic, name) => {
        const schemaId = await writer.registerSchema({
          name,
          encoding: 'ros2msg',
          data: Buffer.from(DEFINITIONS[name]),
        });
        const channelId = await writer.registerChannel({
          topic,
          schemaId,
          messageEncoding: 'cdr',
          metadata: new Map(),
        });
        const cdr = new MessageWriter(rosmsg.parse(DEFINITIONS[name], { ros2: true }));
        return (logTime, message) =>
          writer.addMessage({ channelId, sequence: 0, logTime, publishTime: logTime, data: cdr.writeMessage(message) });
      };
      const [estop, command, lidar] = [
        await channel('/estop', 'std_msgs/msg/Bool'),
        await channel(commands, 'geometry_msgs/msg/Twist'),
        await channel('/scan', 'sensor_msgs/msg/LaserScan'),
      ];
      for (let step = 0; step < 10; step++) {
        const time = BigInt(1_800_000_000_000 + step * 100) * 1_000_000n;
        await estop(time, { data: step >= 7 });
        await lidar(time, scan);
        await command(time, twist(0.2));
      }
      await writer.end();
      return saved(writable.get(), 'run_0.mcap');
    }

    it('compares the active bundle with a candidate, compressed or not, as a file or a folder', async () => {
      for (const source of [await bag(PROPOSALS), join(await bag(PROPOSALS, true), '..')]) {
        assert.equal(cli('policy', 'replay', source, '--json').json.changed, 0);
        const { json } = cli('policy', 'replay', source, '--manifest', slower, '--json');
        assert.deepEqual(
          [json.decisions, json.transitions],
          [10, { 'allow -> replace (policy: replaced, rule limits)': 7 }],
        );
      }
    });

    it('shows what governing would change for a robot that has no Interlock yet', async () => {
      assert.deepEqual(cli('policy', 'replay', await bag('/cmd_vel'), '--json').json.transitions, {
        'allow -> deny (policy: denied, rule estop)': 3,
      });
    });

    it('refuses a bag that is cut short, or has no commands', async () => {
      assert.match(
        cli('policy', 'replay', saved(readFileSync(await bag(PROPOSALS)).subarray(0, 900))).stderr,
        /ends before its footer/,
      );
      assert.match(cli('policy', 'replay', await bag('/other')).stderr, /has no message on/);
    });
  });

  it('follows a running runtime', async () => {
    const follower = start(process.execPath, [CLI, 'log', 'show', '--follow', '--verdict', 'deny', '--dir', dir]);
    const denials = () => follower.output.match(/non_finite/g)?.length;
    await until(() => denials() === 1);
    await start(process.execPath, [CLI, 'demo', '--dir', dir]).exited;
    await until(() => denials() === 2);
    await follower.stop();
  });
});
