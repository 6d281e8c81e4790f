import { setTimeout as sleep } from 'node:timers/promises';
import type { BaseDriver, Requester, ServiceShapes } from '../base-driver.js';
import type { Client, Message } from '../driver.js';

const POLL_MS = 5;

/** Calls one service, which may be part of an action, and gives each call its own response. */
export class ServiceClient implements Client {
  readonly #service: string;
  readonly #requester: Requester;
  /** The calls that wait for a response, by sequence number. */
  readonly #pending = new Map<bigint, { resolve(response: Message): void; reject(reason: unknown): void }>();
  #closed: Error | undefined;

  constructor(driver: BaseDriver, service: string, shapes: ServiceShapes) {
    this.#service = service;
    this.#requester = driver.requester(service, shapes, (sequence, response) => {
      const call = this.#pending.get(sequence);
      if (response) call?.resolve(response);
      else call?.reject(new Error('the response is malformed'));
    });
  }

  servers(): string[] {
    return this.#closed ? [] : this.#requester.servers();
  }

  ready(): boolean {
    return this.servers().length > 0;
  }

  /** Resolves once `condition` holds. Rejects if the signal is aborted, or this client is closed, before that. */
  async waitUntil(condition: () => boolean, signal: AbortSignal): Promise<void> {
    this.#throwIfEnded(signal);
    while (!condition()) {
      await sleep(POLL_MS);
      this.#throwIfEnded(signal);
    }
  }

  async call(request: Message, signal: AbortSignal): Promise<Message> {
    // A request that is sent before the server is matched would be lost.
    if (!this.ready()) await this.waitUntil(() => this.ready(), signal);
    this.#throwIfEnded(signal);
    const sequence = this.#requester.send(request);
    const abort = (): void => this.#pending.get(sequence)?.reject(signal.reason);
    signal.addEventListener('abort', abort);
    try {
      return await new Promise((resolve, reject) => this.#pending.set(sequence, { resolve, reject }));
    } finally {
      signal.removeEventListener('abort', abort);
      this.#pending.delete(sequence);
    }
  }

  close(): void {
    this.#closed = new Error(`the client of ${this.#service} was closed`);
    for (const call of this.#pending.values()) call.reject(this.#closed);
    this.#requester.close();
  }

  #throwIfEnded(signal: AbortSignal): void {
    signal.throwIfAborted();
    if (this.#closed) throw this.#closed;
  }
}
