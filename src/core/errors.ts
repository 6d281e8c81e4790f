/** `usage` and `unreadable` exit 2; `refused` is a considered "no" and exits 1. */
export type ErrorCode = 'usage' | 'unreadable' | 'refused';

/** An error meant for a person: its message names the file, the place and the fix. */
export class InterlockError extends Error {
  override readonly name = 'InterlockError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** An error that was not foreseen counts as `unreadable`. */
export function errorCodeOf(error: unknown): ErrorCode {
  return error instanceof InterlockError ? error.code : 'unreadable';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The result, or nothing if the work throws. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
