/** Why a request is turned away before it becomes a proposal. `code` is for programs, and for the metrics. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}
