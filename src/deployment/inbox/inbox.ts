import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/errors.js';
import { digest } from '../../core/protocol/canonical.js';
import type { Signed } from '../../core/protocol/packet.js';
import { Refusal } from '../../core/protocol/reasons.js';
import type { Report } from '../../os/reporter.js';
import { changeDetector, layout, readSigned, writeSigned } from '../files.js';

type Kind = 'approval' | 'revocation';
type Handler = (signed: Signed) => void;

/** So that a pile of documents that will never verify costs a node little. */
const RETRIES_PER_CALL = 8;

/** Leaves a signed document for the nodes that run from this folder, now or later. Gives its file. */
export function postToInbox(dir: string, kind: Kind, signed: Signed): string {
  const file = join(layout.inbox(dir), `${kind}.${digest(signed.body).slice(0, 16)}.json`);
  writeSigned(file, signed);
  return file;
}

export function inboxFiles(dir: string, kind: string): string[] {
  const folder = layout.inbox(dir);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names
    .filter((name) => name.startsWith(`${kind}.`) && name.endsWith('.json'))
    .map((name) => join(folder, name));
}

/**
 * Gives a function that hands each new document in the inbox to its handler. One that cannot be read, or that its handler
 * refuses, is offered again for as long as it lies there: it may be half copied, or trust.yaml may be.
 */
export function inboxReader(dir: string, handlers: Partial<Record<Kind, Handler>>, report: Report): () => void {
  const inboxChanged = changeDetector(layout.inbox(dir));
  const trustChanged = changeDetector(layout.trust(dir));
  const seen = new Set<string>();
  /** By file. The one that was tried longest ago comes first. */
  const failed = new Map<string, { handle: Handler; problem: string }>();

  const offer = (file: string, handle: Handler): void => {
    const before = failed.get(file)?.problem;
    failed.delete(file);
    if (!existsSync(file)) {
      seen.delete(file);
      return;
    }
    let signed: Signed | undefined;
    try {
      signed = readSigned(file, 'Make it readable to this node');
      handle(signed);
    } catch (error) {
      const refused = error instanceof Refusal;
      // A handler that fails in any other way is a failure of the node, not of the document.
      if (signed && !refused) throw error;
      const problem = refused ? `${file}: ${error.code}` : messageOf(error);
      failed.set(file, { handle, problem });
      if (problem !== before) report(refused ? 'inbox_refused' : 'inbox_unreadable', problem);
    }
  };

  return () => {
    const due = [...failed].slice(0, trustChanged() ? undefined : RETRIES_PER_CALL);
    for (const [file, { handle }] of due) offer(file, handle);
    if (!inboxChanged()) return;
    for (const [kind, handle] of Object.entries(handlers)) {
      for (const file of inboxFiles(dir, kind).filter((file) => !seen.has(file))) {
        seen.add(file);
        offer(file, handle);
      }
    }
  };
}
