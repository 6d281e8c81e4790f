import type { IncomingRequest, RequestInbox } from '../base-driver.js';
import type { Message, RequestHandler, ServeOptions } from '../driver.js';
import { Drops } from '../limits.js';

/** Requests beyond this many are dropped, so that a caller cannot fill memory. */
const MAX_UNANSWERED = 1024;

/** Admits, converts and answers the requests of one service, which may be part of an action. */
export class ServiceServer implements RequestInbox {
  readonly maxBytes: number | undefined;
  readonly drops: Drops;
  #unanswered = 0;

  /** `refusal` is the response to a request that is dropped. Without one, such a request gets no response. */
  constructor(
    private readonly handle: RequestHandler,
    options: ServeOptions,
    private readonly refusal?: Message,
  ) {
    this.maxBytes = options.maxBytes;
    this.drops = new Drops(options);
  }

  take(request: IncomingRequest): void {
    if (this.#unanswered >= MAX_UNANSWERED) {
      this.drops.add('not_admitted');
      return;
    }
    void this.#answer(request, this.drops.attempt(request.convert));
  }

  async #answer(request: IncomingRequest, message: Message | undefined): Promise<void> {
    this.#unanswered++;
    try {
      const response = message ? await this.handle(message, request.sentAt) : this.refusal;
      if (response) await request.respond(response);
    } catch {
      // ROS 2 has no way to tell a caller that its request failed, so it gets no response.
    } finally {
      this.#unanswered--;
    }
  }
}
