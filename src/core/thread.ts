import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, Worker } from 'node:worker_threads';

const END_TIMEOUT_MS = 2000;

/** Starts a worker thread. Our threads allocate little that lasts, so a small young generation keeps each one small. */
export function startThread(module: URL, workerData: unknown): Worker {
  // Options such as `--input-type` are the program's, and would stop a thread from loading.
  return new Worker(module, { workerData, execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 3 } });
}

/** Waits for a thread's end, but not for good, as it can hang: https://github.com/nodejs/node/issues/54918 */
export async function threadEnd(exited: Promise<unknown> | undefined): Promise<void> {
  await Promise.race([exited, sleep(END_TIMEOUT_MS, undefined, { ref: false })]);
}

/**
 * A worker thread that answers requests in order. It starts with the first request, and again after it has ended.
 * It keeps the process alive only while an answer is awaited.
 */
export class RequestThread<Request, Response> {
  #worker: Worker | undefined;
  readonly #waiting: { resolve(response: Response): void; reject(error: unknown): void }[] = [];

  /** The module calls `answerRequests`. */
  constructor(
    private readonly module: URL,
    private readonly workerData?: unknown,
  ) {}

  /** Rejects if the thread throws or ends first. */
  request(request: Request): Promise<Response> {
    return new Promise((resolve, reject) => {
      this.#worker ??= this.#start();
      this.#worker.postMessage(request);
      this.#worker.ref();
      this.#waiting.push({ resolve, reject });
    });
  }

  async close(): Promise<void> {
    await threadEnd(this.#worker?.terminate());
  }

  #start(): Worker {
    const worker = startThread(this.module, this.workerData);
    let failure: unknown = new Error('the thread was stopped before it answered');
    worker.on('message', (response: Response) => {
      this.#waiting.shift()?.resolve(response);
      if (this.#waiting.length === 0) worker.unref();
    });
    worker.on('error', (error) => {
      failure = error;
    });
    worker.on('exit', () => {
      this.#worker = undefined;
      for (const { reject } of this.#waiting.splice(0)) reject(failure);
    });
    return worker;
  }
}

/** The thread's side of a `RequestThread`. */
export function answerRequests<Request, Response>(answer: (request: Request) => Response): void {
  parentPort?.on('message', (request: Request) => parentPort?.postMessage(answer(request)));
}
