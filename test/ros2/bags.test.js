import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import Sqlite from 'better-sqlite3';
import fc from 'fast-check';
import { describeDecision } from '../../dist/cli/describe-record.js';
import { brief } from '../../dist/cli/describe-value.js';
import { toLossless } from '../../dist/core/protocol/lossless.js';
import { readBag } from '../../dist/ros2/bags/bag.js';
import {
  BOOL,
  compress,
  compressFile,
  dependency,
  encoder,
  ros2msg,
  START_MS,
  TWIST,
  TWIST_TEXT,
  writeMcap,
  writeMetadata,
  writeSqlite,
  ZSTD_CHUNKS,
} from '../support/bags.js';
import { interlock, scratch } from '../support/process.js';

const HEADER = dependency('std_msgs/Header', 'builtin_interfaces/Time stamp\nstring frame_id');
const twistData = encoder(TWIST_TEXT);
const command = (ms, x, changes) => ({
  topic: '/cmd_vel',
  type: TWIST,
  definition: ros2msg(TWIST_TEXT),
  ms,
  data: twistData({ linear: { x } }),
  ...changes,
});
const SPEEDS = [0.2, 3, 0.1];
const commands = (changes) => SPEEDS.map((x, index) => command(10 + index * 20, x, changes));
const compressed = (messages) => messages.map((message) => ({ ...message, data: compress(message.data) }));
const camera = (ms, data = randomBytes(100)) => ({ topic: '/camera', type: 'vendor_msgs/msg/Frame', ms, data });
const fresh = (name) => join(scratch(), name);

/** Compresses a file in its place, as `--compression-mode file` does. */
function packed(file, options) {
  const result = compressFile(file, options);
  rmSync(file);
  return result;
}

async function values(path, topics) {
  const found = [];
  await readBag(path, (message) => found.push(message.read()), topics);
  return found;
}
const speeds = async (path, topics) => (await values(path, topics)).map(({ linear }) => linear.x);
const refuses = (path, message) => assert.rejects(values(path), { code: 'unreadable', message });

/** An LZ4 frame that holds its data in one uncompressed block. */
function lz4Frame(data) {
  const size = Buffer.alloc(4);
  size.writeUInt32LE(0x8000_0000 + data.length);
  return Buffer.concat([Buffer.from('04224d18607073', 'hex'), size, data, Buffer.alloc(4)]);
}

const mcap = (options) => (messages) => writeMcap(fresh('run_0.mcap'), messages, options);
const sqlite = (options) => (messages) => writeSqlite(fresh('run_0.db3'), messages, options);
const STORAGES = {
  MCAP: mcap(),
  'MCAP with a chunk for each message': mcap({ chunkSize: 1 }),
  'MCAP with zstd chunks': mcap(ZSTD_CHUNKS),
  'MCAP with lz4 chunks': mcap({ compressChunk: (data) => ({ compression: 'lz4', compressedData: lz4Frame(data) }) }),
  'MCAP without chunks': mcap({ useChunks: false }),
  'MCAP without message indexes': mcap({ useMessageIndex: false }),
  'MCAP without chunk indexes': mcap({ useChunkIndex: false }),
  'MCAP without statistics': mcap({ useStatistics: false }),
  'MCAP without channels in its summary': mcap({ repeatChannels: false }),
  'MCAP without schemas in its summary': mcap({ repeatSchemas: false }),
  'MCAP compressed by file': async (messages) => packed(await mcap()(messages)),
  'MCAP compressed by message': (messages) => mcap()(compressed(messages)),
  'sqlite3 of schema 1': sqlite({ version: 1 }),
  'sqlite3 of schema 2, in WAL mode': sqlite({ version: 2, journal: 'WAL' }),
  'sqlite3 of schema 3': sqlite({ version: 3 }),
  'sqlite3 of schema 4': sqlite({ version: 4 }),
  'sqlite3 compressed by file': (messages) => packed(sqlite()(messages)),
  'sqlite3 in WAL mode, compressed by file': (messages) => packed(sqlite({ journal: 'WAL' })(messages)),
  'sqlite3 compressed by message': (messages) => sqlite()(compressed(messages)),
};

describe('reading a bag', () => {
  for (const [name, write] of Object.entries(STORAGES)) {
    describe(name, () => {
      it('reads the file, its folder and its metadata.yaml, and writes nothing beside them', async () => {
        const file = await write(commands());
        assert.deepEqual(await speeds(file), SPEEDS);
        assert.deepEqual(await speeds(dirname(file)), SPEEDS);
        assert.deepEqual(readdirSync(dirname(file)), [basename(file)]);
        const folder = writeMetadata([file]);
        assert.deepEqual(await speeds(folder), SPEEDS);
        assert.deepEqual(await speeds(join(folder, 'metadata.yaml')), SPEEDS);
      });

      it('gives the wanted topics in the order received, whatever the order written', async () => {
        const entries = fc.array(fc.record({ ms: fc.nat(20), isCamera: fc.boolean() }), { maxLength: 30 });
        const property = fc.asyncProperty(entries, async (written) => {
          const file = await write(written.map(({ ms, isCamera }, x) => (isCamera ? camera(ms) : command(ms, x))));
          const expected = written
            .map((entry, x) => ({ ...entry, x }))
            .filter(({ isCamera }) => !isCamera)
            .sort((one, other) => one.ms - other.ms);
          assert.deepEqual(
            await speeds(file, new Set(['/cmd_vel'])),
            expected.map(({ x }) => x),
          );
        });
        await fc.assert(property, { seed: 1, numRuns: 8 });
      });

      it('refuses the file when it is cut short', async () => {
        const file = await write([...commands(), camera(99, randomBytes(300_000))]);
        const whole = readFileSync(file);
        for (const length of [0, 10, 4096, 8192, whole.length >> 1, whole.length - 4096, whole.length - 20]) {
          writeFileSync(file, whole.subarray(0, length));
          const refusal = { code: 'unreadable', message: /run_0.*(cut short|before its footer)/ };
          await assert.rejects(speeds(file, new Set(['/cmd_vel'])), refusal, `at ${length}`);
        }
      });
    });
  }

  it('reads a compressed file whose frame rosbag2 left open, at a multiple of 128 KiB', async () => {
    const file = sqlite()(commands());
    truncateSync(file, 1 << 17);
    const open = packed(file, { end: false });
    assert.deepEqual(await speeds(open), SPEEDS);
  });

  it('reads what a killed recorder left in the write-ahead log', async () => {
    const recorder = writeSqlite(fresh('run_0.db3'), commands(), { journal: 'WAL', close: false });
    const left = fresh('run_0.db3');
    for (const suffix of ['', '-wal']) copyFileSync(recorder.name + suffix, left + suffix);
    recorder.close();
    assert.deepEqual(await speeds(dirname(left)), SPEEDS);
  });

  it('reads from a folder that it may not write', () => {
    const module = new URL('../../dist/ros2/bags/bag.js', import.meta.url);
    // Root may write anywhere, so the program gives that up once it has loaded what it needs.
    const program = `const { readBag } = await import('${module}');
      await readBag(process.argv[1], (message) => message.read());
      if (process.getuid() === 0) process.setuid(65534);
      await readBag(process.argv[2], (message) => console.log(message.read().linear.x));`;
    for (const name of ['sqlite3 of schema 3', 'sqlite3 of schema 2, in WAL mode', 'sqlite3 compressed by file']) {
      const folder = dirname(STORAGES[name](commands()));
      chmodSync(folder, 0o555);
      const args = ['--input-type=module', '-e', program, sqlite()(commands()), folder];
      try {
        assert.equal(execFileSync(process.execPath, args, { encoding: 'utf8' }), '0.2\n3\n0.1\n', name);
      } finally {
        chmodSync(folder, 0o700);
      }
    }
  });

  it('gives the time of sending where the bag has it, and otherwise that of recording', async () => {
    const messages = [command(500, 0, { sentMs: 100 }), command(600, 0)];
    const times = async (file) => {
      const found = [];
      await readBag(file, ({ at, sentAt }) => found.push(`${sentAt - START_MS} to ${at - START_MS}`));
      return found;
    };
    assert.deepEqual(await times(await mcap()(messages)), ['100 to 500', '600 to 600']);
    assert.deepEqual(await times(await mcap({ useChunks: false })(messages)), ['100 to 500', '600 to 600']);
    assert.deepEqual(await times(sqlite()(messages)), ['500 to 500', '600 to 600']);
  });

  it('spells topics and types in full', async () => {
    const file = sqlite()([command(0, 1, { topic: 'cmd_vel', type: 'geometry_msgs/Twist' })]);
    const found = [];
    await readBag(file, ({ topic, type }) => found.push(topic, type), new Set(['/cmd_vel']));
    assert.deepEqual(found, ['/cmd_vel', TWIST]);
  });

  it('does not open a chunk or a compressed message of a topic that is not wanted', async () => {
    const mark = Buffer.from('a frame of the camera');
    const garbage = Buffer.from('28b52ffdffffffff', 'hex');
    const compressChunk = (data) => ({
      compression: 'zstd',
      compressedData: Buffer.from(data).includes(mark) ? garbage : compress(data),
    });
    const chunks = await mcap({ chunkSize: 1, compressChunk })([camera(0, mark), ...commands()]);
    const messages = sqlite()([camera(0, garbage), ...compressed(commands())]);
    for (const file of [chunks, messages]) {
      assert.deepEqual(await speeds(file, new Set(['/cmd_vel'])), SPEEDS);
      await refuses(file, /run_0/);
    }
  });

  it('refuses a damaged chunk, index or table', async () => {
    const file = await mcap()(commands());
    const bytes = readFileSync(file);
    bytes[bytes.indexOf(commands()[1].data) + 11] ^= 1;
    writeFileSync(file, bytes);
    await refuses(file, /CRC/);

    const indexed = await mcap()(commands());
    const whole = readFileSync(indexed);
    // The message index follows the last message. No record has this opcode, so a reader passes over it.
    whole[whole.indexOf(commands()[2].data) + commands()[2].data.length] = 0x7f;
    writeFileSync(indexed, whole);
    await refuses(indexed, /its index leads to 0 of 3 messages/);

    const database = sqlite()(commands());
    new Sqlite(database).exec('UPDATE messages SET topic_id = 7 WHERE id = 2').close();
    await refuses(database, /topic 7, which its topics table lacks/);
    new Sqlite(database).exec('DROP TABLE topics').close();
    await refuses(database, /no bag/);
  });

  it('refuses a message that would expand past the limit', async () => {
    const claimsOneGibibyte = Buffer.from('28b52ffda000000040010000', 'hex');
    await refuses(sqlite()(commands({ data: claimsOneGibibyte })), /larger than 256 MiB/);
  });

  describe('split into several files', () => {
    const ORDER = Array.from({ length: 12 }, (_, part) => part);
    function split() {
      const folder = scratch();
      return ORDER.map((part) => writeSqlite(join(folder, `run_${part}.db3`), [command(0, part)]));
    }

    it('follows the numbers of the files, or the list in metadata.yaml', async () => {
      const files = split();
      assert.deepEqual(await speeds(dirname(files[0])), ORDER);
      assert.deepEqual(await speeds(writeMetadata(files.toReversed())), ORDER.toReversed());
      assert.deepEqual(await speeds(writeMetadata(files, (file) => `old_name/${basename(file)}`)), ORDER);
    });

    it('reads each part once when a decompressed copy lies beside it, or in its place', async () => {
      const files = split();
      const folder = dirname(files[0]);
      const listed = files.map((file) => compressFile(file));
      writeFileSync(join(folder, '._run_0.db3'), 'from macOS');
      assert.deepEqual(await speeds(folder), ORDER);
      assert.deepEqual(await speeds(writeMetadata(listed)), ORDER);
      rmSync(listed[3]);
      assert.deepEqual(await speeds(folder), ORDER);
    });

    it('refuses a part that is missing, or that metadata.yaml leaves out', async () => {
      const files = split();
      await refuses(writeMetadata(files.slice(0, -1)), /does not list run_11\.db3/);
      const folder = writeMetadata(files);
      rmSync(files[4]);
      await refuses(folder, /lists run_4\.db3, which is missing/);
      writeFileSync(join(folder, 'metadata.yaml'), 'rosbag2_bagfile_information:\n  version: 5\n');
      await refuses(folder, /lists no relative_file_paths/);
      rmSync(join(folder, 'metadata.yaml'));
      await refuses(folder, /run_4 is missing/);
      await refuses(scratch(), /holds no \.mcap or \.db3 file/);
    });

    it('sorts across a split, and refuses a file that goes back further than it can sort', async () => {
      const folder = scratch();
      await writeMcap(join(folder, 'run_0.mcap'), [command(10, 1), command(30, 3)]);
      await writeMcap(join(folder, 'run_1.mcap'), [command(20, 2)]);
      assert.deepEqual(await speeds(folder), [1, 2, 3]);
      const frames = Array.from({ length: 40 }, (_, index) => camera(100 + index, Buffer.alloc(1 << 20)));
      await writeMcap(join(folder, 'run_0.mcap'), frames, ZSTD_CHUNKS);
      await assert.rejects(
        readBag(folder, () => {}),
        /run_1\.mcap: a message on \/cmd_vel lies .* s before/,
      );
    });
  });

  describe('definitions', () => {
    const idl = (...parts) => ({
      encoding: 'ros2idl',
      text: parts.map(([name, text]) => `${'='.repeat(80)}\nIDL: ${name}\n${text}\n`).join(''),
    });
    const struct = (type, fields) => {
      const [module, , name] = type.split('/');
      return [type, `module ${module} { module msg { struct ${name} { ${fields} }; }; };`];
    };
    const twistIdl = struct(TWIST, 'geometry_msgs::msg::Vector3 linear; geometry_msgs::msg::Vector3 angular;');
    const vectorIdl = struct('geometry_msgs/msg/Vector3', 'double x; double y; double z;');
    const stores = [mcap(), sqlite({ version: 4 })];

    for (const [name, definition] of Object.entries({
      absent: undefined,
      'of an unknown encoding': { encoding: 'unknown', text: '' },
      empty: ros2msg(''),
      'only a comment': ros2msg('# Velocity\n'),
      garbled: ros2msg('Vector3 linear\nVec'),
      'only some of its fields': ros2msg('Vector3 linear'),
      'without its nested type': ros2msg('Vector3 linear\nVector3 angular'),
      'with an empty nested type': ros2msg(`Vector3 linear\nVector3 angular${dependency('geometry_msgs/Vector3', '')}`),
      'with full names and CRLF': ros2msg(TWIST_TEXT.replace('_msgs/', '_msgs/msg/').replaceAll('\n', '\r\n')),
      IDL: idl(twistIdl, vectorIdl),
      'IDL with the nested type first': idl(vectorIdl, twistIdl),
      'IDL without its nested type': idl(twistIdl),
    })) {
      it(`reads a known type whose definition is ${name}`, async () => {
        for (const write of stores) assert.deepEqual(await speeds(await write(commands({ definition }))), SPEEDS);
      });
    }

    it("reads a type that only the bag defines, with this machine's nested types", async () => {
      const type = 'vendor_msgs/msg/Load';
      const text = 'uint8 FULL=1\nstd_msgs/Header header\nfloat32[2] masses\nbool[] doors';
      const value = { header: { stamp: { sec: 1, nanosec: 2 }, frame_id: 'tray' }, masses: [1, 2], doors: [true] };
      const data = encoder(text + HEADER)(value);
      const inIdl = idl(
        struct(type, 'std_msgs::msg::Header header; float masses[2]; sequence<boolean> doors;'),
        struct('std_msgs/msg/Header', 'builtin_interfaces::msg::Time stamp; string frame_id;'),
        struct('builtin_interfaces/msg/Time', 'int32 sec; uint32 nanosec;'),
      );
      for (const definition of [ros2msg(text), inIdl]) {
        for (const write of stores) {
          const file = await write([{ topic: '/load', type, definition, ms: 0, data }]);
          assert.deepEqual(await values(file), [{ ...value, masses: new Float32Array([1, 2]) }]);
        }
      }
    });

    it("follows the bag's order of fields, and leaves out one that this machine's type lacks", async () => {
      const text = TWIST_TEXT.replace('Vector3 linear\nVector3 angular', 'Vector3 angular\nint32 id\nVector3 linear');
      const data = encoder(text)({ id: 7, linear: { x: 3 } });
      const file = await mcap()([command(0, 0, { definition: ros2msg(text), data })]);
      assert.deepEqual(await values(file), [{ linear: { x: 3, y: 0, z: 0 }, angular: { x: 0, y: 0, z: 0 } }]);
    });

    it('refuses a definition that lacks a field, and a type that nobody defines', async () => {
      const pressed = { topic: '/estop', type: BOOL, ms: 0, data: Buffer.from([0, 1, 0, 0, 1]) };
      await refuses(await mcap()([{ ...pressed, definition: ros2msg('bool pressed') }]), /lacks the field "bool data"/);
      const older = { definition: ros2msg('Vector3 linear'), data: twistData({}).subarray(0, 28) };
      await refuses(await mcap()(commands(older)), /lacks the field "geometry_msgs\/msg\/Vector3 angular"/);
      const narrower = { definition: ros2msg(TWIST_TEXT.replaceAll('float64', 'float32')) };
      await refuses(await mcap()(commands(narrower)), /lacks the field "float64 x"/);
      for (const definition of [undefined, ros2msg(''), ros2msg('Missing part')]) {
        await refuses(await mcap()([{ ...camera(0), definition }]), /\/camera.*unknown ROS 2 type vendor_msgs\/msg\//);
      }
    });
  });

  describe('messages', () => {
    const hex = (type, bytes) => sqlite()([{ topic: '/t', type, ms: 0, data: Buffer.from(bytes, 'hex') }]);

    it('reads padding, either byte order and a type without fields', async () => {
      assert.deepEqual(await values(hex(BOOL, '0001000001000000')), [{ data: true }]);
      assert.deepEqual(await values(hex('std_msgs/msg/Int32', '0000000000000102')), [{ data: 258 }]);
      assert.deepEqual(await values(hex('std_msgs/msg/Empty', '0001000000')), [{}]);
    });

    it('refuses any other length than its type takes', async () => {
      const data = Buffer.concat([twistData({}), Buffer.alloc(12)]);
      for (let length = 4; length <= data.length; length++) {
        if (length === 52) continue;
        const file = await mcap()([command(0, 0, { data: data.subarray(0, length) })]);
        await refuses(file, length < 52 ? /\/cmd_vel at 2023.*bytes are too few/ : /bytes are left over/);
      }
      await refuses(hex('std_msgs/msg/String', '0001000001000000'), /too few/);
      await refuses(hex('std_msgs/msg/String', '00010000400000004100'), /too few/);
    });

    it('refuses another encoding', async () => {
      await refuses(hex(BOOL, '0003000001000000'), /plain CDR/);
      await refuses(await mcap()(commands({ serialization: 'json' })), /serialized as "json"/);
    });
  });
});

describe('policy replay of a bag', () => {
  const PROPOSALS = '/interlock/proposals/planner/go';
  const LIMITS =
    '{ id: limits, verdict: replace, transform: builtin.velocity_limits, inputs: { linear: 0.5, angular: 1 } }';
  let dir;

  before(() => {
    dir = fresh('robot');
    assert.equal(interlock(['init', dir, '--single-user']).status, 0);
  });

  function replay(source, { schema = TWIST, rule = LIMITS, json = false } = {}) {
    const manifest = fresh('manifest.yaml');
    writeFileSync(
      manifest,
      `schema_version: 1
version: 1
isolation:
  planner: { compute: laptop, credentials: /planner, secret_store: laptop }
  robot: { compute: robot, credentials: /gate, secret_store: robot }
proposers:
  planner: { isolation: planner, actions: [go] }
state:
  door: { topic: /door, schema: ${BOOL}, max_age_ms: 200 }
actions:
  go: { schema: ${schema}, ttl_ms: 500, rules: [${rule}], safe_action: { after_ms: 400, value: {} } }
execution_boundaries:
  - id: base
    action_kinds: [go]
    adapter: { id: gate, identity: /gate, isolation: robot }
    target: { kind: ros2_topic, resource: /cmd_vel }
    protection: { provider: builtin.sros2, provider_version: 1, configuration: { keystore: keystore, domain: 0 } }
`,
    );
    return interlock(['policy', 'replay', source, '--dir', dir, '--manifest', manifest, ...(json ? ['--json'] : [])]);
  }

  function assertExit(run, status, pattern) {
    assert.match(run.stdout + run.stderr, pattern);
    assert.equal(run.status, status);
  }

  for (const [name, write] of Object.entries({
    'a sqlite3 folder': () => writeMetadata([sqlite()(commands())]),
    'a sqlite3 file': () => sqlite()(commands()),
    'a folder compressed by file': async () => writeMetadata([packed(await mcap()(commands()))]),
    'a compressed file': () => packed(sqlite()(commands())),
    'a bag compressed by message': () => mcap()(compressed(commands())),
    'a bag with an empty definition': () => mcap()(commands({ definition: ros2msg('') })),
    'a bag without a definition': () => mcap()(commands({ definition: undefined })),
  })) {
    it(`finds the command over the limit in ${name}`, async () => {
      assertExit(replay(await write()), 1, /^1 of 3 decisions would change/);
    });
  }

  it('passes over unreadable topics that the comparison does not use', async () => {
    const junk = { type: 'std_msgs/msg/String', ms: 0, data: Buffer.from('junk') };
    // Only the active bundle reads /scan, and only a bag without proposals is judged by its target.
    const ungoverned = await mcap()([camera(0), { ...junk, topic: '/scan' }, ...commands()]);
    assertExit(replay(ungoverned), 1, /^1 of 3 decisions/);
    const governed = await mcap()([{ ...junk, topic: '/cmd_vel' }, ...commands({ topic: PROPOSALS })]);
    assertExit(replay(governed), 1, /^3 of 3 decisions/);
  });

  it('exits 2 on a state, proposal or target topic of another type', async () => {
    const other = { type: 'std_msgs/msg/Empty', definition: ros2msg(''), ms: 0, data: Buffer.from([0, 1, 0, 0, 0]) };
    for (const [topic, commandTopic] of [
      ['/door', '/cmd_vel'],
      ['/cmd_vel', '/cmd_vel'],
      [PROPOSALS, PROPOSALS],
      ['/estop', PROPOSALS],
    ]) {
      const file = await mcap()([{ ...other, topic }, command(10, 0.1, { topic: commandTopic })]);
      assertExit(replay(file), 2, new RegExp(`${topic} was recorded as std_msgs/msg/Empty, but the manifest has`));
    }
    assertExit(replay(await mcap()([command(0, 3, { type: '' }), command(1, 0.1)])), 2, /without a type/);
  });

  it('exits 2 on a command or a state that does not fit', async () => {
    const long = command(0, 0, { data: Buffer.concat([twistData({}), Buffer.alloc(8)]) });
    assertExit(replay(await mcap()([long])), 2, /8 of its 60 bytes are left over/);
    const door = { topic: '/door', type: BOOL, ms: 0, data: Buffer.from([0, 1, 0, 0]) };
    assertExit(replay(sqlite()([door, command(10, 0.1)])), 2, /\/door .* too few/);
  });

  it('exits 2 on a source that is missing, empty or cut short', () => {
    assertExit(replay(fresh('run_0.db3')), 2, /no such file/);
    for (const [name, content] of [
      ['run_0.db3', ''],
      ['robot.jsonl', ''],
      ['robot.jsonl', '{"seq":1,"type":"event","event":"started","at":0}\n'],
    ]) {
      const file = fresh(name);
      writeFileSync(file, content);
      assertExit(replay(file), 2, /cut short/);
    }
  });

  it('shows only the fields that change, also to zero or by very little', async () => {
    const data = twistData({ linear: { x: 0.5000001, y: 1 }, angular: { z: 0.25 } });
    const rule = '{ id: fixed, verdict: replace, value: { linear: { x: 0.5 }, angular: { z: 0.25 } } }';
    const change = /: allow linear\.x=0\.5000001 linear\.y=1 {2}=> {2}replace linear\.x=0\.5 linear\.y=0$/m;
    assertExit(replay(await mcap()([command(0, 0, { data })]), { rule }), 1, change);
  });

  it('prints lists of numbers as numbers, in text and in JSON', async () => {
    const schema = 'sensor_msgs/msg/Joy';
    const text = `std_msgs/Header header\nfloat32[] axes\nint32[] buttons${HEADER}`;
    const data = encoder(text)({ axes: [0.25, Number.NaN], buttons: new Array(300).fill(1) });
    const file = await mcap()([{ topic: '/cmd_vel', type: schema, definition: ros2msg(text), ms: 0, data }]);
    const rule = '{ id: all, verdict: allow }';
    assertExit(replay(file, { schema, rule }), 1, /allow axes\.0=0\.25 axes\.1=NaN buttons\.0=1 /);
    const { axes, buttons } = replay(file, { schema, rule, json: true }).json.examples[0].before.authorized;
    assert.deepEqual(axes, [0.25, { $number: 'NaN' }]);
    assert.deepEqual(buttons, new Array(300).fill(1));
  });
});

describe('policy replay of stamps and missing state', () => {
  const PROPOSALS = '/interlock/proposals/planner/base_velocity';
  let dir;
  before(() => {
    dir = fresh('robot');
    assert.equal(interlock(['init', dir, '--single-user']).status, 0);
  });
  async function replay(messages) {
    const file = fresh('run.mcap');
    await writeMcap(file, messages);
    return interlock(['policy', 'replay', file, '--dir', dir, '--manifest', join(dir, 'manifest.yaml')]);
  }

  it('refuses a bag without a state that the rules read, on which both policies would agree', async () => {
    const { status, stderr } = await replay(commands({ topic: PROPOSALS }));
    assert.equal(status, 2);
    assert.match(stderr, /has no message on \/scan, \/estop, which the rules read/);
  });

  it('denies a command that was stamped long before it was recorded', async () => {
    const text = `std_msgs/Header header\nTwist twist${HEADER}${dependency('geometry_msgs/Twist', TWIST_TEXT)}`;
    const data = encoder(text)({ header: { stamp: { sec: Math.floor(START_MS / 1000) - 20 } }, twist: {} });
    const { status, stdout } = await replay([
      command(10, 0, { type: `${TWIST}Stamped`, definition: ros2msg(text), data }),
    ]);
    assert.equal(status, 1);
    assert.match(stdout, /allow -> deny \(proposal: stale\)/);
  });
});

describe('numbers in `log show`', () => {
  it('are whole where they are integers, and never base64', () => {
    const value = toLossless({ sec: 1_800_000_123, ranges: new Float32Array([0.2, Number.POSITIVE_INFINITY]) });
    assert.equal(brief(value), 'sec=1800000123 ranges.0=0.2 ranges.1=Infinity');
  });

  it("are written out in a receipt's result", () => {
    const decision = { at: 0, isolation: {}, binding: { replacements: [], validators: [] } };
    const result = JSON.stringify(toLossless({ errors: new Float64Array([0.2]) }));
    const story = describeDecision(decision, [{ type: 'receipt', at: 1, body: JSON.stringify({ result }) }]);
    assert.match(story, /\{"errors":\[0\.2\]\}/);
  });

  it('are written out in the JSON of a state', () => {
    const dir = scratch();
    assert.equal(interlock(['demo', '--dir', dir]).status, 0);
    const { stdout } = interlock(['log', 'show', '--type', 'state', '--json', '--dir', dir]);
    const records = stdout.trimEnd().split('\n').map(JSON.parse);
    const { ranges } = records.find(({ value }) => value.ranges).value;
    assert.ok(Array.isArray(ranges) && ranges.length > 0, stdout);
  });

  it("do not swallow a planner's text that looks like a tag", () => {
    assert.equal(brief({ $number: 'NaN', PATH: '/tmp' }), '"$number"="NaN" PATH="/tmp"');
    assert.equal(brief({ $float64: '!!' }), '"$float64"="!!"');
  });
});
