import type { IntakeCall } from './proposal-messages.js';

const REST_MS = 5;
const PATIENCE_MS = 250;

interface Batch {
  calls: IntakeCall[];
  /** Settles when the command thread has made the calls, or has kept them waiting for `PATIENCE_MS`. */
  settled: Promise<void>;
  settle(): void;
}

/**
 * One proposer's calls of the runtime's intake, in order. The command thread has one batch at a time, and gets a
 * rest after any that held more than admitted proposals. So a flood costs it 200 small batches a second at most.
 */
export class IntakeQueue {
  #next: Batch | undefined;
  #sent: Batch | undefined;
  #restOwed = false;

  constructor(private readonly send: (calls: IntakeCall[]) => void) {}

  /** How many proposals have not been sent yet. */
  get proposals(): number {
    return this.#next?.calls.filter(({ type }) => type === 'propose').length ?? 0;
  }

  add(call: IntakeCall): Promise<void> {
    this.#next ??= newBatch();
    const { calls, settled } = this.#next;
    if (!foldInto(calls, call)) calls.push(call);
    if (!this.#sent) this.flush();
    return settled;
  }

  /** The runtime found a proposal to be over the proposer's rate. */
  overRate(): void {
    this.#restOwed = true;
  }

  /** The command thread has made the last batch's calls. */
  taken(): void {
    this.#sent?.settle();
    if (this.#restOwed) setTimeout(() => this.flush(), REST_MS);
    else this.flush();
  }

  /** Sends what waits, at once. */
  flush(): void {
    this.#sent = this.#next;
    this.#next = undefined;
    if (!this.#sent) return;
    this.#restOwed = this.#sent.calls.some(({ type }) => type !== 'propose');
    this.send(this.#sent.calls);
  }
}

function newBatch(): Batch {
  let settle = () => {};
  const settled = new Promise<void>((resolve) => {
    const timer = setTimeout(resolve, PATIENCE_MS);
    settle = () => {
      clearTimeout(timer);
      resolve();
    };
  });
  return { calls: [], settled, settle };
}

/** Adds a drop to the count of an earlier one with its cause, unless that would move it ahead of a proposal. */
function foldInto(calls: IntakeCall[], call: IntakeCall): boolean {
  if (call.type !== 'dropped') return false;
  const earlier = calls.findLast(
    (each) => each.type === 'propose' || (each.type === 'dropped' && each.cause === call.cause),
  );
  if (earlier?.type !== 'dropped') return false;
  earlier.count += call.count;
  return true;
}
