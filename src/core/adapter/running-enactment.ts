import type { Envelope } from '../protocol/envelope.js';
import type { Enactment } from './enactor.js';

/** One call of an enactor, which a stop can abort. */
export class RunningEnactment implements Enactment {
  abortCause: string | undefined;
  // Made on first use: most enactments end at once, and a controller costs more than they do.
  #controller: AbortController | undefined;

  /** A safe action has no envelope. */
  constructor(
    readonly action: string,
    readonly scope: readonly string[],
    readonly limits: Readonly<Record<string, number>>,
    readonly envelope?: Envelope,
  ) {}

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.abortCause) this.#controller.abort();
    return this.#controller.signal;
  }

  abort(cause: string): void {
    this.abortCause ??= cause;
    this.#controller?.abort();
  }
}
