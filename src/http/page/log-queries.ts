import { setTimeout as sleep } from 'node:timers/promises';

const MAX_WAITING = 8;

/** The activity after a record's number, or the bundle with a digest. */
export type LogQuery = { after: number } | { bundle: string };

/** Reads the log for the page, one query at a time. With no page open, it holds nothing. */
export class LogQueries {
  #waiting = 0;
  #idle: Promise<unknown> = Promise.resolve();

  constructor(private readonly log: string) {}

  /** Gives JSON text, or nothing when too many queries are waiting. */
  async run(query: LogQuery): Promise<string | undefined> {
    if (this.#waiting >= MAX_WAITING) return undefined;
    this.#waiting++;
    let took = 0;
    const answer = this.#idle.then(async () => {
      const began = performance.now();
      const text = await this.#read(query);
      took = performance.now() - began;
      return text;
    });
    // However many ask, reading leaves most of the thread's time to other requests.
    const pause = (): Promise<void> => sleep(Math.min(1000, 4 * took), undefined, { ref: false });
    this.#idle = answer.then(pause, pause);
    return answer.finally(() => this.#waiting--);
  }

  async #read(query: LogQuery): Promise<string> {
    // SQLite is loaded only once a page asks.
    const { LogReader } = await import('../../core/store/log.js');
    const { activityOf } = await import('./activity.js');
    const log = new LogReader(this.log);
    try {
      const answer = 'after' in query ? activityOf(log, query.after) : log.database.get(`bundle:${query.bundle}`);
      return JSON.stringify(answer ?? null);
    } finally {
      log.database.close();
    }
  }
}
