// `node bench/bags.js [MINUTES]`: `policy replay` as a whole process, on a recording of a mobile base with a camera.
import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { createReadStream, createWriteStream, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import zstd from 'zstd-napi';
import * as bags from '../test/support/bags.js';
import { CLI, interlock, scratch } from '../test/support/process.js';

const MINUTES = Number(process.argv[2] ?? 5);
const REPORT_MEMORY = 'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))';
const FLOATS = 'angle_min angle_max angle_increment time_increment scan_time range_min range_max'.split(' ');
const SCAN = [
  'std_msgs/Header header',
  ...FLOATS.map((name) => `float32 ${name}`),
  'float32[] ranges\nfloat32[] intensities',
  bags.dependency('std_msgs/Header', 'builtin_interfaces/Time stamp\nstring frame_id'),
].join('\n');

function topicOf(topic, type, text, value, everyMs, store) {
  return { topic, type, definition: bags.ros2msg(text), data: store(bags.encoder(text)(value)), everyMs };
}

/** Commands at 20 Hz, a 720-ray scan and an e-stop at 10 Hz, and VGA frames of 4-bit noise at 15 Hz. */
function* recording(store = (data) => data) {
  const scan = { angle_max: 6.274, angle_increment: Math.PI / 360, range_max: 10, ranges: new Array(720).fill(5) };
  const topics = [
    topicOf('/estop', bags.BOOL, 'bool data', { data: false }, 100, store),
    topicOf('/scan', 'sensor_msgs/msg/LaserScan', SCAN, scan, 100, store),
    topicOf('/cmd_vel', bags.TWIST, bags.TWIST_TEXT, { linear: { x: 0.2 } }, 50, store),
  ];
  const frames = Array.from({ length: 16 }, () => store(randomBytes(640 * 480 * 3).map((byte) => byte & 15)));
  for (let ms = 0; ms < MINUTES * 60_000; ms++) {
    for (const topic of topics) if (ms % topic.everyMs === 0) yield { ...topic, ms };
    if (ms % 67 === 0) yield { topic: '/image', type: 'sensor_msgs/msg/Image', ms, data: frames[ms % frames.length] };
  }
}

async function compressed(file) {
  const compressor = new zstd.CompressStream({ compressionLevel: 1 });
  await pipeline(createReadStream(file), compressor, createWriteStream(`${file}.zstd`));
  rmSync(file);
  return `${file}.zstd`;
}

const dir = join(scratch(), 'robot');
interlock(['init', dir, '--single-user']);
const mcap = (...args) => bags.writeMcap(join(scratch(), 'run_0.mcap'), ...args);
const sqlite = (...args) => bags.writeSqlite(join(scratch(), 'run_0.db3'), ...args);
const STORAGES = {
  sqlite3: () => sqlite(recording()),
  'sqlite3, compressed by message': () => sqlite(recording(bags.compress)),
  'sqlite3, compressed by file': () => compressed(sqlite(recording())),
  MCAP: () => mcap(recording()),
  'MCAP, zstd chunks': () => mcap(recording(), bags.ZSTD_CHUNKS),
  'MCAP, no index': () => mcap(recording(), { useMessageIndex: false }),
  'MCAP, compressed by file': async () => compressed(await mcap(recording())),
};

const rows = {};
for (const [name, write] of Object.entries(STORAGES)) {
  const file = await write();
  const began = performance.now();
  const args = ['--import', REPORT_MEMORY, CLI, 'policy', 'replay', file, '--dir', dir, '--json'];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  if (status > 1) throw new Error(stderr);
  rows[name] = {
    gigabytes: Number((statSync(file).size / 1e9).toFixed(1)),
    decisions: JSON.parse(stdout).decisions,
    seconds: Number(((performance.now() - began) / 1000).toFixed(1)),
    peak_mb: Math.round(Number(stderr) / 1024),
  };
  rmSync(file);
}
console.table(rows);
