import { existsSync } from 'node:fs';
import { layout } from '../../deployment/files.js';
import { readText } from '../../os/text-file.js';
import type { RuntimeStatus } from './snapshot.js';

const ANSWER_MS = 8000;

export type LiveStatus = Required<RuntimeStatus>;

/** Asks the runtime that runs from this folder. Gives nothing if none answers in time, or something else does. */
export async function liveStatus(dir: string, url?: string): Promise<LiveStatus | undefined> {
  if (!url && !existsSync(layout.address(dir))) return undefined;
  const address = new URL('/v1/boundaries', url ?? readText(layout.address(dir)));
  const deadline = new AbortController();
  // The timer of AbortSignal.timeout would let the process end, with no answer, while the request is pending.
  const timer = setTimeout(() => deadline.abort(), ANSWER_MS);
  try {
    const response = await fetch(address, { signal: deadline.signal });
    const status = (await response.json()) as LiveStatus;
    return response.ok && Array.isArray(status.boundaries) && status.boundaries.length > 0 ? status : undefined;
  } catch {
    return undefined;
  } finally {
    clearTimeout(timer);
  }
}
