import { setTimeout as sleep } from 'node:timers/promises';
import type { Adapter } from '../core/adapter/adapter.js';
import { InterlockError } from '../core/errors.js';
import { IN_MEMORY, takeLock } from '../core/store/database.js';
import { Ledger } from '../core/store/ledger.js';
import { layout, makeStateFolder } from '../deployment/files.js';
import type { Report } from '../os/reporter.js';

/**
 * An adapter that starts only to stop its targets waits this long for them, and then repeats the stop for late ones.
 * Fast DDS can take 3 s to find a peer, and longer if it must then repeat its handshake.
 */
const LAST_STOP = { waitMs: 10_000, pollMs: 20, repeats: 8, repeatMs: 125 };
/** How long a starting adapter waits for such a one to leave. */
const HANDOVER_MS = 15_000;

export async function stopTargets(adapter: Adapter, cause: string, report: Report): Promise<void> {
  const deadline = performance.now() + LAST_STOP.waitMs;
  while (!adapter.stop(cause)) {
    if (performance.now() > deadline) return report('stop_unheard', 'nothing listens to a target; it may still move');
    await sleep(LAST_STOP.pollMs);
  }
  for (let count = 0; count < LAST_STOP.repeats; count++) {
    await sleep(LAST_STOP.repeatMs);
    adapter.stop(cause);
  }
}

/** The target may still be following a command from before a crash, so a broken ledger must not prevent the stop. */
export function openLedger(dir: string, id: string): { ledger: Ledger; trouble?: unknown; turn?: { close(): void } } {
  const path = layout.ledger(dir, id);
  let turn: { close(): void } | undefined;
  try {
    makeStateFolder(dir);
    // A guard's stand-in keeps this lock, so that a respawned adapter waits for it instead of being refused.
    turn = takeLock(`${path}.turn`, HANDOVER_MS);
    return { ledger: new Ledger(path), turn };
  } catch (trouble) {
    turn?.close();
    if (trouble instanceof InterlockError && trouble.code === 'refused') throw trouble;
    return { ledger: new Ledger(IN_MEMORY), trouble };
  }
}
