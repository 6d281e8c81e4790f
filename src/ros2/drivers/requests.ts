import type { Message, RequestHandler, ServeOptions } from './driver.js';
import { Drops, NOT_ADMITTED } from './limits.js';

/** Requests beyond this many are dropped, so that a caller cannot fill memory. */
const MAX_UNANSWERED = 1024;

/** How one service, which may be part of an action, is answered. */
export interface Service {
  handle: RequestHandler;
  options: ServeOptions;
  /** The response to a request that is dropped. Without one, such a request gets none. */
  refusal?: Message;
}

/** A request that a driver has taken from the middleware. */
export interface Request {
  sentAt: number | undefined;
  /** Throws `Unfit`. It is called at once, or never. */
  convert(): Message;
  respond(response: Message): void | Promise<void>;
}

/** Admits, converts and answers one service's requests, and bounds how many are open. */
export class Requests {
  readonly drops: Drops;
  #unanswered = 0;

  constructor(private readonly service: Service) {
    this.drops = new Drops(service.options);
  }

  take(request: Request): void {
    if (this.#unanswered >= MAX_UNANSWERED) {
      this.drops.add(NOT_ADMITTED.why);
      return;
    }
    const message = this.drops.attempt(request.convert);
    this.#unanswered++;
    const settled = () => this.#unanswered--;
    this.#answer(request, message).then(settled, settled);
  }

  async #answer(request: Request, message: Message | undefined): Promise<void> {
    const response = message ? await this.service.handle(message, request.sentAt) : this.service.refusal;
    if (response) await request.respond(response);
  }
}
