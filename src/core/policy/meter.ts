// One run of a condition: what it may cost, and why it failed. A planner chooses how long its lists are, and a loop
// inside a loop costs their square. CEL has no limit of its own.

/** The most that one condition may take. A step is about one operation; steps are counted, so a replay agrees. */
const MAX_STEPS = 1_000_000;
const CHARACTERS_PER_STEP = 16;
const TOO_COSTLY = new Error(`the condition takes over ${MAX_STEPS} steps on this value`);
/** Thrown in place of the real cause, which may be no Error. cel-js's loops would take such a value for a result. */
const FAILED = new Error('the condition has failed');

let steps = 0;
let limit = 0;
let failure: { cause: unknown } | undefined;

/** The steps of all conditions so far. */
export const stepsTaken = (): number => steps;

/** Runs a condition. If it called `fail`, that cause is thrown, even where `||`, `&&` or a loop went on past it. */
export function metered<T>(run: () => T): T {
  limit = steps + MAX_STEPS;
  failure = undefined;
  try {
    const result = run();
    if (!failure) return result;
  } catch (cause) {
    failure ??= { cause };
  }
  throw failure.cause;
}

/** Ends the condition. Only the first cause is kept. */
export function fail(cause: unknown): never {
  failure ??= { cause };
  throw FAILED;
}

export function spend(count: number): void {
  if (failure) throw FAILED;
  steps += count;
  if (steps > limit) fail(TOO_COSTLY);
}

/** Counts the steps of going through a list, a map or a text, before that is done. */
export function spendOn(value: unknown, stepsPerItem: number): void {
  if (typeof value === 'string') spend(Math.floor(value.length / CHARACTERS_PER_STEP));
  else if (Array.isArray(value)) spend(stepsPerItem * value.length);
  else if (value instanceof Map) spend(stepsPerItem * value.size);
}
