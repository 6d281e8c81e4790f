// `npm run bench -- [--json] [path] [audit] [calls] [soak]`. With no part named, it runs the first two.
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { sourcedRmw } from '../test/ros2/support/rmw.js';

const PARTS = {
  path: async (progress) => (await import('./path.js')).benchPath(progress),
  audit: async () => ({ audit: await (await import('./audit.js')).benchAudit() }),
  calls: async (progress) => (await import('./calls.js')).benchCalls(progress),
  soak: async (progress) => (await import('./soak.js')).benchSoak(progress),
};

const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`there is no part "${unknown}"; use ${Object.keys(PARTS).join(', ')}`);
process.on('SIGINT', () => process.exit(130));

const results = {};
for (const name of positionals.length > 0 ? positionals : ['path', 'audit']) {
  console.error(`bench: ${name}`);
  Object.assign(results, await PARTS[name]((step) => console.error(`bench: ${name}: ${step}`)));
}
const machine = `${cpus().length} x ${cpus()[0].model}, Node ${process.versions.node}, ${sourcedRmw() ?? 'no ROS 2'}`;
if (values.json) console.log(JSON.stringify({ machine, ...results }, null, 2));
else {
  console.log(machine);
  const flat = (row) => Object.fromEntries(Object.entries(row).map(([key, cell]) => [key, cell?.wall_s ?? cell]));
  for (const [name, rows] of Object.entries(results)) {
    console.log(`\n${name}`);
    console.table(Object.fromEntries(Object.entries(rows).flatMap(([key, row]) => (row ? [[key, flat(row)]] : []))));
  }
}
