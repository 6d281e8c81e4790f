import { Worker } from 'node:worker_threads';

/** Starts a thread that serves HTTP. What a request allocates is short-lived, so a small young heap does. */
export function startThread(module: URL, workerData: unknown): { worker: Worker; exited: Promise<void> } {
  const worker = new Worker(module, { workerData, execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 4 } });
  return { worker, exited: new Promise((resolve) => worker.once('exit', () => resolve())) };
}
