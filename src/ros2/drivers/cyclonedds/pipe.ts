import { Socket, type SocketConstructorOpts } from 'node:net';
import { posix } from './library.js';

const O_NONBLOCK = 0o4000;
const O_CLOEXEC = 0o2000000;

export interface Pipe {
  /** A file descriptor. Writing to it never blocks: a write that does not fit fails. */
  writeEnd: number;
  /** Does not keep the process alive until it is referenced. */
  socket: Socket;
  /** What is waiting now, which `receive` will then not see. */
  drain(): Buffer;
}

/** A way for other threads to tell the event loop something without waiting for it. Each read reuses one buffer. */
export function openPipe(receive: (bytes: Buffer) => void): Pipe {
  const ends = new Int32Array(2);
  if (posix.pipe2(ends, O_NONBLOCK | O_CLOEXEC) !== 0) throw new Error('cannot open a pipe: too many open files');
  const [readEnd = -1, writeEnd = -1] = ends;
  const buffer = Buffer.alloc(65536);
  const onread = { buffer, callback: (length: number) => receive(buffer.subarray(0, length)) };
  const socket = new Socket({ fd: readEnd, writable: false, onread } as SocketConstructorOpts).unref();
  return { writeEnd, socket, drain: () => buffer.subarray(0, Math.max(0, posix.read(readEnd, buffer, buffer.length))) };
}
