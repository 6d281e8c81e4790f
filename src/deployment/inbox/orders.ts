// `interlock pause` and `resume` reach the runtime as files in its state folder, which is closed to proposers.
// They need no signing key, so they work on a robot whose operator key is kept elsewhere.
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, InterlockError, messageOf } from '../../core/errors.js';
import type { Runtime } from '../../core/runtime/runtime.js';
import { readText } from '../../os/text-file.js';
import { layout, makeStateFolder, writeWhole } from '../files.js';

const ANSWER_MS = 3000;
const POLL_MS = 10;
const ORDER = /^(pause|resume)\.[\w-]+\.order$/;

export interface OrderAnswer {
  /** What a resume ended or cleared. */
  ended: string[];
}

const answerFileOf = (order: string): string => order.replace(/order$/, 'answer');

/** Returns whether a runtime has taken it. If none has, the order waits for the next one, which starts paused. */
export async function pause(dir: string): Promise<boolean> {
  const answer = await waitForAnswer(writeOrder(dir, 'pause', []));
  return answer !== undefined;
}

/** Ends a pause, a takeover and a deviation, and forgets the lost publishers of `states`. */
export async function resume(dir: string, states: string[] = []): Promise<OrderAnswer> {
  const order = writeOrder(dir, 'resume', states);
  const answer = await waitForAnswer(order);
  if (answer) return answer;
  rmSync(order, { force: true });
  throw new InterlockError('unreadable', `no runtime answers for ${dir}, so nothing was resumed; start it first`);
}

function writeOrder(dir: string, kind: 'pause' | 'resume', states: string[]): string {
  // Throws unless this is a deployment, so that a mistyped folder does not pass for a paused robot.
  readText(layout.trust(dir));
  const order = join(layout.state(dir), `${kind}.${randomUUID()}.order`);
  try {
    makeStateFolder(dir);
    writeWhole(order, states.join('\n'));
  } catch (error) {
    throw new InterlockError('unreadable', `${messageOf(error)}. Run this on the runtime's host, as its user`);
  }
  return order;
}

async function waitForAnswer(order: string): Promise<OrderAnswer | undefined> {
  const file = answerFileOf(order);
  for (let waited = 0; !existsSync(file); waited += POLL_MS) {
    if (waited > ANSWER_MS) return undefined;
    await sleep(POLL_MS);
  }
  const ended = readText(file).split('\n').filter(Boolean);
  rmSync(file);
  return { ended };
}

/**
 * Carries out the orders that wait. Where a pause and a resume both do, the pause stands. It lists the folder each time,
 * because a file system with coarse timestamps could hide a new pause from any cheaper check.
 */
export function obeyOrders(dir: string, runtime: Runtime): void {
  const names = readdirSync(layout.state(dir)).filter((name) => ORDER.test(name));
  const pausing = names.some((name) => name.startsWith('pause'));
  for (const name of names) {
    const order = join(layout.state(dir), name);
    const age = Math.abs(Date.now() - (statSync(order, { throwIfNoEntry: false })?.mtimeMs ?? 0));
    if (name.startsWith('pause')) {
      // The order stays until the pause is on record. It is answered by a rename, which works on a full disk too.
      if (!runtime.pause('an operator')) return;
      if (age < ANSWER_MS) attempt(() => renameSync(order, answerFileOf(order)));
      else attempt(() => rmSync(order));
      continue;
    }
    const states = attempt(() => readText(order).split('\n'));
    rmSync(order, { force: true });
    // Whoever ordered an old resume has stopped waiting, and may not know what has happened since.
    if (!states || pausing || age > ANSWER_MS) continue;
    const ended = [...(runtime.resume('an operator') ?? []), ...(runtime.clear(states) ?? [])];
    attempt(() => writeWhole(answerFileOf(order), ended.join('\n')));
  }
}
