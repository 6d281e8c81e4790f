import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/errors.js';
import { digest } from '../../core/protocol/canonical.js';
import type { Signed } from '../../core/protocol/packet.js';
import { Refusal } from '../../core/protocol/reasons.js';
import type { Report } from '../../os/reporter.js';
import { changeDetector, layout, readSigned, writeSigned } from '../files.js';

type Kind = 'approval' | 'revocation';
type Taker = (signed: Signed) => void;

/** So that a pile of documents that will never verify costs a node little. */
const RETRIES_PER_CALL = 8;

/** Leaves a signed document for the nodes that run from this folder, now or later. Gives its file. */
export function post(dir: string, kind: Kind, signed: Signed): string {
  const file = join(layout.inbox(dir), `${kind}.${digest(signed.body).slice(0, 16)}.json`);
  writeSigned(file, signed);
  return file;
}

export function filesIn(dir: string, kind: string): string[] {
  const folder = layout.inbox(dir);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names
    .filter((name) => name.startsWith(`${kind}.`) && name.endsWith('.json'))
    .map((name) => join(folder, name));
}

/**
 * Gives a function that hands each new document in the inbox to its taker. One that cannot be read, or that its taker
 * refuses, is offered again for as long as it lies there: it may be half copied, or trust.yaml may be.
 */
export function inboxReader(dir: string, takers: Partial<Record<Kind, Taker>>, report: Report): () => void {
  const inboxChanged = changeDetector(layout.inbox(dir));
  const trustChanged = changeDetector(layout.trust(dir));
  const seen = new Set<string>();
  /** By file. The one that was tried longest ago comes first. */
  const untaken = new Map<string, { take: Taker; problem: string }>();

  const offer = (file: string, take: Taker): void => {
    const before = untaken.get(file)?.problem;
    untaken.delete(file);
    let signed: Signed | undefined;
    try {
      if (!existsSync(file)) return void seen.delete(file);
      signed = readSigned(file, 'Make it readable to this node');
      take(signed);
    } catch (error) {
      const refused = error instanceof Refusal;
      if (signed && !refused) throw error;
      const problem = refused ? `${file}: ${error.code}` : messageOf(error);
      untaken.set(file, { take, problem });
      if (problem !== before) report(refused ? 'inbox_refused' : 'inbox_unreadable', problem);
    }
  };

  return () => {
    const due = [...untaken].slice(0, trustChanged() ? undefined : RETRIES_PER_CALL);
    for (const [file, { take }] of due) offer(file, take);
    if (!inboxChanged()) return;
    for (const [kind, take] of Object.entries(takers)) {
      for (const file of filesIn(dir, kind).filter((file) => !seen.has(file))) {
        seen.add(file);
        offer(file, take);
      }
    }
  };
}
