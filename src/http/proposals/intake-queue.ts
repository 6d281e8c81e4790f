import type { IntakeCall } from './messages.js';

const PAUSE_MS = 5;
const MAX_WAIT_MS = 250;
const LARGE_JSON = 8192;

interface Batch {
  calls: IntakeCall[];
  /** Settles when the command thread has made the calls, or has kept them waiting for `MAX_WAIT_MS`. */
  settled: Promise<void>;
  settle(): void;
}

/**
 * One proposer's calls of the runtime's intake, in order. The command thread has one batch at a time, and gets a
 * pause after any that held more than small, admitted proposals. So a flood costs it 200 batches a second at most.
 */
export class IntakeQueue {
  /** A large proposal ends its batch, so that other proposers are heard between any two. */
  readonly #waiting: Batch[] = [];
  #sent: Batch | undefined;
  #pauseAfterBatch = false;

  constructor(private readonly send: (calls: IntakeCall[]) => void) {}

  /** How many proposals have not been sent yet. */
  get proposals(): number {
    return this.#waiting.flatMap(({ calls }) => calls).filter(({ type }) => type === 'propose').length;
  }

  /** Resolves once the runtime has had the call, or after `MAX_WAIT_MS`. */
  add(call: IntakeCall): Promise<void> {
    const last = this.#waiting.at(-1);
    if (!last || isLarge(last.calls.at(-1))) this.#waiting.push(newBatch());
    const { calls, settled } = this.#waiting.at(-1) as Batch;
    if (!foldInto(calls, call)) calls.push(call);
    if (!this.#sent) this.#sendNext();
    return settled;
  }

  /** The runtime found a proposal to be over the proposer's rate. */
  overRate(): void {
    this.#pauseAfterBatch = true;
  }

  /** The command thread has made the last batch's calls. */
  batchDone(): void {
    this.#sent?.settle();
    if (this.#pauseAfterBatch) setTimeout(() => this.#sendNext(), PAUSE_MS);
    else this.#sendNext();
  }

  /** Sends all that waits, at once. */
  flush(): void {
    while (this.#waiting.length > 0) this.#sendNext();
  }

  #sendNext(): void {
    this.#sent = this.#waiting.shift();
    if (!this.#sent) return;
    this.#pauseAfterBatch = this.#sent.calls.some((call) => call.type !== 'propose' || isLarge(call));
    this.send(this.#sent.calls);
  }
}

function isLarge(call: IntakeCall | undefined): boolean {
  return call?.type === 'propose' && call.json.length > LARGE_JSON;
}

function newBatch(): Batch {
  let settle = (): void => {};
  const settled = new Promise<void>((resolve) => {
    const timer = setTimeout(resolve, MAX_WAIT_MS);
    settle = () => {
      clearTimeout(timer);
      resolve();
    };
  });
  return { calls: [], settled, settle };
}

/** Adds a drop to the count of an earlier one with its cause and action, unless that would move it ahead of a proposal. */
function foldInto(calls: IntakeCall[], call: IntakeCall): boolean {
  if (call.type !== 'dropped') return false;
  const earlier = calls.findLast(
    (each) =>
      each.type === 'propose' || (each.type === 'dropped' && each.cause === call.cause && each.action === call.action),
  );
  if (earlier?.type !== 'dropped') return false;
  earlier.count += call.count;
  return true;
}
