import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { layout } from '../../dist/deployment/files.js';
import { socketLinkTransport } from '../../dist/unix/link.js';
import { dial } from '../../dist/unix/sockets.js';
import { scratch, start, until } from '../support/process.js';

const manifest = {
  isolation: { host: {} },
  execution_boundaries: [{ adapter: { id: 'a', identity: 'x', isolation: 'host' }, target: { kind: 'other' } }],
};
const status = (body) => ({ kind: 'status', body, signature: 's' });

describe('the link over a Unix socket', () => {
  let dir, path, links;
  async function open(side) {
    const got = [];
    const link = await socketLinkTransport(layout.linkSocket(dir, 'a')).link(side, 'a', manifest, (packets) =>
      got.push(...packets),
    );
    links.push(link);
    return Object.assign(link, { got });
  }
  /** Repeats a packet, as the protocol does, until it arrives. */
  const deliver = (from, to, body) =>
    until(() => {
      from.send(status(body));
      return to.got.some((packet) => packet.body === body);
    });

  beforeEach(() => {
    dir = join(scratch(), 'a-folder-whose-name-is-longer-than-a-socket-address'.repeat(3));
    [path, links] = [join(dir, 'run/a.link.sock'), []];
    mkdirSync(dir);
  });
  afterEach(() => {
    for (const link of links) link.close();
  });

  it('connects whichever side starts first, and after either restarts', async () => {
    const adapter = await open('adapter');
    adapter.send(status('lost'));
    const first = await open('runtime');
    await deliver(adapter, first, 'one');
    first.close();
    assert.equal(existsSync(path), false);
    const second = await open('runtime');
    await deliver(second, adapter, 'two');
    adapter.close();
    await deliver(second, await open('adapter'), 'three');
    assert.equal(first.got[0].body, 'one');
  });

  it('carries any text and a full-sized action exactly, in order, up to the moment of closing', async () => {
    const [runtime, adapter] = [await open('runtime'), await open('adapter')];
    const packets = fc.sample(fc.string({ unit: 'binary' }), { seed: 6, numRuns: 200 }).map(status);
    packets.push({ kind: 'authorization', envelope: status('e'), parameters: '"é\n'.repeat(1 << 18) });
    for (const packet of packets) adapter.send(packet);
    adapter.close();
    await until(() => runtime.got.length === packets.length);
    assert.deepEqual(runtime.got, packets);
  });

  it('is not disturbed by garbage, an endless line or extra connections', async () => {
    const [runtime, adapter] = [await open('runtime'), await open('adapter')];
    const extras = await Promise.all(Array.from({ length: 20 }, () => dial(path)));
    extras[0].write('null\n{\n\xff\n{"kind":"receipt"}\n{"kind":"authorization","envelope":null}\n');
    extras[0].write(Buffer.alloc(9 << 20, 'x'));
    await until(() => extras[0].resume().destroyed);
    assert.deepEqual(runtime.got, []);
    await deliver(runtime, adapter, 'down');
    await deliver(adapter, runtime, 'up');
    for (const extra of extras) extra.destroy();
  });

  it('drops what a peer does not read, and goes on when it reads again', async () => {
    const [runtime, adapter] = [await open('runtime'), await open('adapter')];
    for (let count = 0; count < 40; count++) adapter.send(status('x'.repeat(1 << 20)));
    await deliver(adapter, runtime, 'after');
    assert.ok(runtime.got.filter(({ body }) => body !== 'after').length <= 9);
  });

  it('refuses a second runtime, and takes over from one that was killed', async () => {
    mkdirSync(join(dir, 'run'));
    const script = "require('net').createServer().listen('a.link.sock', () => console.log('up'))";
    const other = start(process.execPath, ['-e', script], { cwd: join(dir, 'run') });
    await once(other.stdout, 'data');
    await assert.rejects(open('runtime'), /another runtime is listening/);
    await other.stop('SIGKILL');
    await deliver(await open('runtime'), await open('adapter'), 'again');
  });
});
