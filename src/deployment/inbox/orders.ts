// `interlock pause` and `resume` reach the runtime as files in its state folder, which is closed to proposers.
// They need no signing key, so they work on a robot whose operator key is kept elsewhere.
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, InterlockError, messageOf } from '../../core/errors.js';
import type { Runtime } from '../../core/runtime/runtime.js';
import { readText } from '../../os/text-file.js';
import { layout, makeStateFolder, writeWhole } from '../files.js';

const ANSWER_MS = 3000;
const POLL_MS = 10;
const ORDER = /^(pause|resume)\.[\w-]+\.order$/;

export interface Answer {
  /** What a resume ended or cleared. */
  ended: string[];
}

const folderOf = (dir: string): string => dirname(layout.log(dir));
const answerTo = (order: string): string => order.replace(/order$/, 'answer');

/** Returns whether a runtime has taken it. If none has, the order waits for the next one, which starts paused. */
export async function pause(dir: string): Promise<boolean> {
  return (await answerOf(leave(dir, 'pause', []))) !== undefined;
}

/** Ends a pause, a takeover and a deviation, and forgets the lost publishers of `states`. */
export async function resume(dir: string, states: string[] = []): Promise<Answer> {
  const order = leave(dir, 'resume', states);
  const answer = await answerOf(order);
  if (answer) return answer;
  rmSync(order, { force: true });
  throw new InterlockError('unreadable', `no runtime answers for ${dir}, so nothing was resumed; start it first`);
}

function leave(dir: string, kind: 'pause' | 'resume', states: string[]): string {
  // Throws unless this is a deployment, so that a mistyped folder does not pass for a paused robot.
  readText(layout.trust(dir));
  const order = join(folderOf(dir), `${kind}.${randomUUID()}.order`);
  try {
    makeStateFolder(dir);
    writeWhole(order, states.join('\n'));
  } catch (error) {
    throw new InterlockError('unreadable', `${messageOf(error)}. Run this on the runtime's host, as its user`);
  }
  return order;
}

async function answerOf(order: string): Promise<Answer | undefined> {
  const file = answerTo(order);
  for (let waited = 0; !existsSync(file); waited += POLL_MS) {
    if (waited > ANSWER_MS) return undefined;
    await sleep(POLL_MS);
  }
  const ended = readText(file).split('\n').filter(Boolean);
  rmSync(file);
  return { ended };
}

/** Carries out the orders that wait. Where a pause and a resume both do, the pause stands. */
export function obeyOrders(dir: string, runtime: Runtime): void {
  const names = readdirSync(folderOf(dir)).filter((name) => ORDER.test(name));
  const pausing = names.some((name) => name.startsWith('pause'));
  for (const name of names) {
    const order = join(folderOf(dir), name);
    const age = Math.abs(Date.now() - (statSync(order, { throwIfNoEntry: false })?.mtimeMs ?? 0));
    if (name.startsWith('pause')) {
      // The order stays until the pause is on record. Renaming it needs no room on the disk.
      if (!runtime.pause('an operator')) return;
      attempt(() => (age < ANSWER_MS ? renameSync(order, answerTo(order)) : rmSync(order)));
      continue;
    }
    const states = attempt(() => readText(order).split('\n'));
    rmSync(order, { force: true });
    // Whoever gave an old one has gone, and may not know what has happened since.
    if (!states || pausing || age > ANSWER_MS) continue;
    const ended = [...(runtime.resume('an operator') ?? []), ...(runtime.clear(states) ?? [])];
    attempt(() => writeWhole(answerTo(order), ended.join('\n')));
  }
}
