import { closeSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';
import { checked, libc } from '../../../os/libc.js';
import type { Endpoint } from '../driver.js';
import { TURN_MS } from '../limits.js';
import type { ArrivalCallback } from './rcl.js';

const O_NONBLOCK = 0o4000;
const O_CLOEXEC = 0o2000000;
const COUNT_BYTES = 8;

const pipe2 = libc.func('int pipe2(void *, int)');
const eventfdWrite = libc.symbol('eventfd_write');
/** As large as a pipe, so that one read empties it. */
const counts = Buffer.alloc(65_536);

export interface Taker {
  /** Takes one message, and says whether there was one. */
  takeOne(): boolean;
  endTurn?(): void;
}

/**
 * Takes one endpoint's messages as they arrive, in turns that are short enough for timers and other endpoints to run.
 *
 * rcl calls a C function with a value of our choice and the number of new messages. That function is libc's
 * `eventfd_write`, which writes its second argument to the descriptor that is its first: here, a pipe that the event
 * loop reads. So nothing polls, and the middleware's thread never waits for JavaScript.
 */
export class Arrivals implements ArrivalCallback, Endpoint {
  readonly callback = eventfdWrite;
  readonly data: number;
  readonly #socket: Socket;
  /** On Fast DDS a take can fail with messages still queued, so there is one attempt for each that was announced. */
  #announced = 0;
  #nextTurn: NodeJS.Immediate | undefined;

  constructor(private readonly taker: Taker) {
    const ends = new Int32Array(2);
    checked(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 'pipe');
    this.data = ends[1] as number;
    const onread = { buffer: counts, callback: (length: number) => this.#announce(length) };
    this.#socket = new Socket({ fd: ends[0], writable: false, onread } as SocketConstructorOpts);
    // Fast DDS does not announce a message that arrives while the callback is being set.
    this.#nextTurn = setImmediate(() => this.#turn());
  }

  /** The endpoint must be closed first, or the middleware could write to a descriptor that has been used again. */
  close(): void {
    clearImmediate(this.#nextTurn);
    closeSync(this.data);
    this.#socket.destroy();
  }

  #announce(length: number): void {
    for (let at = 0; at < length; at += COUNT_BYTES) this.#announced += counts.readUInt32LE(at);
    if (!this.#nextTurn) this.#turn();
  }

  #turn(): void {
    this.#nextTurn = undefined;
    const deadline = performance.now() + TURN_MS;
    let mayHaveMore = true;
    while (mayHaveMore && !this.#socket.destroyed) {
      this.#announced = Math.max(0, this.#announced - 1);
      mayHaveMore = this.taker.takeOne() || this.#announced > 0;
      if (performance.now() > deadline) break;
    }
    if (mayHaveMore && !this.#socket.destroyed) this.#nextTurn = setImmediate(() => this.#turn());
    this.taker.endTurn?.();
  }
}
