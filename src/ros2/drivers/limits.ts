import type { DropCause, ServeOptions } from './driver.js';

/** The largest message that is sent or received, whichever of its fields are wanted. */
export const MAX_MESSAGE_BYTES = 16 * 2 ** 20;

/** A reader stops taking messages after this long, so that the other readers, and timers, have their turn. */
export const TURN_MS = 1;

/** Why a message cannot be converted. */
export class DropError extends Error {
  constructor(
    readonly why: DropCause,
    message: string,
  ) {
    super(message);
  }
}

// These are made once, because dropping a message must not cost a stack trace.
export const OVERSIZED = new DropError('oversized', 'it is too large');
export const MALFORMED = new DropError('malformed', 'it does not parse as its type');

/** Counts what a reader drops in one turn, so that a flood costs one report for each cause. */
export class Drops {
  readonly #counts = new Map<DropCause, number>();

  constructor(private readonly options: ServeOptions) {}

  add(cause: DropCause, count = 1): void {
    this.#counts.set(cause, (this.#counts.get(cause) ?? 0) + count);
  }

  /** Returns what `convert` does, or counts a drop if the message is not admitted, is oversized or is malformed. */
  attempt<Item>(convert: () => Item): Item | undefined {
    if (this.options.admit?.() === false) {
      this.add('not_admitted');
      return undefined;
    }
    try {
      return convert();
    } catch (error) {
      if (!(error instanceof DropError)) throw error;
      this.add(error.why);
      return undefined;
    }
  }

  report(): void {
    for (const [cause, count] of this.#counts) {
      this.#counts.delete(cause);
      this.options.onDropped?.(cause, count);
    }
  }
}
