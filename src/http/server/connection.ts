import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';

export const SLICE_BYTES = 16_384;
const END_OF_HEAD = '\r\n\r\n';
/** A little over the five seconds that Node's Keep-Alive header promises. */
const IDLE_MS = 6000;

interface ConnectionEvents {
  /** It has input that the parser can take, and waits for `feed`. */
  ready(): void;
  wrote(bytes: number): void;
}

/**
 * Stands between a socket and Node's HTTP parser, and passes on at most one request for each call of `feed`.
 * Given the socket itself, the parser would start the thousands of pipelined requests that one read can hold.
 */
export class Connection extends Duplex {
  /** The earliest time at which the input that is being fed can have arrived. */
  arrivedAt = 0;
  #unread: Buffer = Buffer.alloc(0);
  #caughtUp = true;
  #parserWaits = true;
  #unanswered = 0;
  #latest: IncomingMessage | undefined;

  constructor(
    private readonly socket: Socket,
    private readonly events: ConnectionEvents,
  ) {
    super({ readableHighWaterMark: 0 });
    this.on('error', () => {});
    socket.on('error', () => {});
    socket.on('readable', () => this.#arrived());
    socket.on('end', () => this.#offer());
    socket.on('close', () => this.destroy());
    socket.setTimeout(IDLE_MS).on('timeout', () => {
      const awaitsAnswer = this.#unanswered > 0 && socket.writableLength === 0;
      if (!awaitsAnswer) this.destroy();
    });
  }

  get hasUnread(): boolean {
    return this.#unread.length > 0 || this.socket.readableLength > 0;
  }

  get idle(): boolean {
    return this.#unanswered === 0 && !this.hasUnread;
  }

  /** Whether the next input belongs to the body of a request that has begun. */
  get inBody(): boolean {
    return this.#latest?.complete === false;
  }

  /** Whether Node closed it for input that is not HTTP, or that never ended. */
  get unparsable(): boolean {
    const error: NodeJS.ErrnoException | null = this.errored;
    return /^(HPE_|ERR_HTTP_REQUEST_TIMEOUT)/.test(error?.code ?? '');
  }

  began(request: IncomingMessage, response: ServerResponse): void {
    this.#latest = request;
    this.#unanswered++;
    response.once('close', () => this.#unanswered--);
  }

  /** Call it once after `ready`. With no input left, it passes on the end of the stream. */
  feed(): void {
    this.#parserWaits = false;
    if (this.#unread.length === 0) {
      this.push(null);
      return;
    }
    const slice = this.#unread.subarray(0, this.#sliceLength());
    this.#unread = this.#unread.subarray(slice.length);
    this.push(slice);
  }

  override _read(): void {
    this.#parserWaits = true;
    this.#offer();
  }

  override _writev(writes: { chunk: Buffer }[], done: (error?: Error | null) => void): void {
    this.socket.cork();
    for (const write of writes) {
      this.events.wrote(write.chunk.length);
      this.socket.write(write.chunk, write === writes.at(-1) ? done : undefined);
    }
    this.socket.uncork();
  }

  override _final(done: () => void): void {
    this.socket.destroySoon();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.socket.destroy();
    done(error);
  }

  #arrived(): void {
    if (this.#caughtUp) this.arrivedAt = Date.now();
    this.#caughtUp = false;
    this.#offer();
  }

  #offer(): void {
    if (!this.#parserWaits || this.destroyed) return;
    if (this.#unread.length === 0) this.#unread = this.socket.read() ?? Buffer.alloc(0);
    this.#caughtUp = this.#unread.length === 0;
    if (!this.#caughtUp || this.socket.readableEnded) this.events.ready();
  }

  /** A slice completes one head at most, and never after a body, so that requests are dealt with in their order. */
  #sliceLength(): number {
    const most = this.#unread.subarray(0, SLICE_BYTES);
    const first = most.indexOf(END_OF_HEAD);
    const takesHead = first === 0 || (first > 0 && this.#unanswered === 0);
    const end = takesHead ? most.indexOf(END_OF_HEAD, first + END_OF_HEAD.length) : first;
    return end < 0 ? most.length : end;
  }
}
