import { setTimeout as sleep } from 'node:timers/promises';

const MOST_WAITING = 8;

export type Question = { after: number } | { bundle: string };

/** Reads the log for the page, one question at a time. With no page open, it holds nothing. */
export class Reader {
  #waiting = 0;
  #free: Promise<unknown> = Promise.resolve();

  constructor(private readonly log: string) {}

  /** Gives JSON text, or nothing when too many are asking. */
  async ask(question: Question): Promise<string | undefined> {
    if (this.#waiting >= MOST_WAITING) return undefined;
    this.#waiting++;
    let took = 0;
    const answer = this.#free.then(async () => {
      const began = performance.now();
      const text = await this.#read(question);
      took = performance.now() - began;
      return text;
    });
    // However many ask, reading leaves most of the thread's time to other requests.
    const rest = () => sleep(Math.min(1000, 4 * took), undefined, { ref: false });
    this.#free = answer.then(rest, rest);
    return answer.finally(() => this.#waiting--);
  }

  async #read(question: Question): Promise<string> {
    const { LogReader } = await import('../../core/store/log.js');
    const { activityOf } = await import('./sample.js');
    const log = new LogReader(this.log);
    try {
      const answer =
        'after' in question ? activityOf(log, question.after) : log.database.get(`bundle:${question.bundle}`);
      return JSON.stringify(answer ?? null);
    } finally {
      log.database.close();
    }
  }
}
