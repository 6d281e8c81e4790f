// Packets on a stream: one JSON text a line.
import type { Socket } from 'node:net';
import { attempt } from '../core/errors.js';
import { MAX_ACTION_BYTES, type Packet, type Receiver } from '../core/protocol/packet.js';

/** The longest line, and the most that waits for a peer that has stopped reading. */
const MAX_BYTES = 8 * MAX_ACTION_BYTES;
const SIGNED_KINDS: unknown[] = ['control', 'bundle', 'status', 'receipt'];

type Unchecked = Record<string, unknown> | null | undefined;

function isSigned(value: unknown): boolean {
  return typeof (value as Unchecked)?.body === 'string' && typeof (value as Unchecked)?.signature === 'string';
}

function isPacket(value: Unchecked): boolean {
  if (value?.kind !== 'authorization') return SIGNED_KINDS.includes(value?.kind) && isSigned(value);
  const { envelope, parameters, approval } = value;
  return isSigned(envelope) && typeof parameters === 'string' && (approval === undefined || isSigned(approval));
}

function parse(line: string): Packet[] {
  // A parse that throws is slow, so a flood of empty lines must not reach it.
  if (!line.startsWith('{')) return [];
  const value = attempt(() => JSON.parse(line));
  return isPacket(value) ? [value] : [];
}

/** Skips lines that are not packets, and hangs up on one that never ends. */
export function readPackets(socket: Socket, receive: Receiver): void {
  let unfinished = '';
  socket.setEncoding('utf8').on('data', (text: string) => {
    const lines = text.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    if (unfinished.length > MAX_BYTES) socket.destroy();
    const packets = lines.flatMap(parse);
    if (packets.length > 0) receive(packets);
  });
}

export function writePacket(socket: Socket, packet: Packet): void {
  if (socket.writable && socket.writableLength < MAX_BYTES) socket.write(`${JSON.stringify(packet)}\n`);
}
