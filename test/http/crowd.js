// The process behind `crowd` in clients.js.
import { once } from 'node:events';
import { connect } from 'node:net';

const LIFE_MS = 120_000;
const [{ to, count, request, reads = true, hangsUp = false, returns = true }] = await once(process, 'message');
const block = request && Buffer.from(request.repeat(Math.ceil(65_536 / request.length)));

function join() {
  const socket = connect({ host: '127.0.0.1', ...to });
  const write = () => socket.destroyed || socket.write(block, () => (hangsUp ? socket.destroy() : setImmediate(write)));
  socket.on('error', () => {});
  socket.on('connect', () => block && write());
  socket.on('close', () => returns && setTimeout(join, 10));
  if (reads) socket.resume();
  return new Promise((resolve) => socket.once('connect', resolve).once('close', resolve));
}

setTimeout(() => process.exit(), LIFE_MS);
process.on('disconnect', () => process.exit());
await Promise.all(Array.from({ length: count }, join));
process.send('connected');
