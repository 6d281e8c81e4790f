// Clients that misbehave towards a server on this machine.
import { once } from 'node:events';
import { connect } from 'node:net';
import { fileURLToPath } from 'node:url';
import { start } from '../support/process.js';

export const GET_METRICS = 'GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n';
export const emptyPoints = (count) => `{"points":[${Array(count).fill('{}')}]}`;

export function requestText(method, path, body, token) {
  const authorization = token ? `Authorization: Bearer ${token}\r\n` : '';
  const head = `${method} ${path} HTTP/1.1\r\nHost: localhost\r\n${authorization}`;
  return `${head}Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
}

/** Writes all the requests at once to `{ port }` or `{ path }`, and gives the status of each answer. */
export async function pipelined(to, requests) {
  const socket = connect({ host: '127.0.0.1', ...to });
  socket.write(requests.join(''));
  let text = '';
  const statuses = () => Array.from(text.matchAll(/HTTP\/1\.1 (\d+)/g), ([, status]) => Number(status));
  for await (const chunk of socket) {
    text += chunk;
    if (statuses().length === requests.length) break;
  }
  return statuses();
}

/**
 * Starts a process that keeps `count` connections to `{ port }` or `{ path }`, for two minutes at most. Each sends
 * `request` over and over, or nothing without one. Options: `reads: false` never reads an answer, `hangsUp` leaves
 * after its first write, and `returns: false` does not connect again.
 */
export async function crowd(to, count, options = {}) {
  const script = fileURLToPath(new URL('crowd.js', import.meta.url));
  const child = start(process.execPath, [script], { stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
  child.send({ to, count, ...options });
  await once(child, 'message');
  return child;
}
