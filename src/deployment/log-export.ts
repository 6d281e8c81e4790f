import { existsSync } from 'node:fs';
import { InterlockError } from '../core/errors.js';
import { Keyring } from '../core/protocol/keyring.js';
import { ChainVerifier, checkpointLine, GENESIS } from '../core/store/chain.js';
import { LogReader } from '../core/store/log.js';
import { linesOf } from '../os/lines.js';
import { layout } from './files.js';
import { type InboxRevocations, readRevocations } from './inbox/revocations.js';
import { loadSigner, readTrust } from './keys/trust.js';

export function openLog(dir: string): LogReader {
  const file = layout.log(dir);
  if (!existsSync(file)) {
    throw new InterlockError('unreadable', `${file}: there is no log yet. Run this where the runtime has run`);
  }
  return new LogReader(file);
}

/** The log's lines and then a seal, which needs the runtime's key. A log that does not verify is not sealed. */
export function* exportLog(dir: string): Generator<string> {
  const trust = readTrust(dir);
  const log = openLog(dir);
  const verifier = new ChainVerifier(new Keyring(trust));
  const { first, last } = log.range();
  const check = (line: string): string => {
    const problem = verifier.add(line);
    if (!problem) return line;
    const cause = log.range().first > first ? 'retention overtook the export; run it again, to a file' : problem;
    throw new InterlockError('refused', `${layout.log(dir)}: ${cause}`);
  };
  try {
    // The key is loaded before any output, so that a missing one is reported at once. It is loaded again for the
    // seal, because it may expire meanwhile.
    loadSigner(dir, trust, 'runtime');
    for (const line of log.lines(first, last)) yield check(line);
    const signer = loadSigner(dir, trust, 'runtime');
    const ends = { first: verifier.first ?? GENESIS, head: verifier.head ?? GENESIS };
    yield check(checkpointLine({ type: 'seal', ...ends, iat: Date.now() }, signer));
  } finally {
    log.database.close();
  }
}

export interface LogVerdict {
  verified: boolean;
  records: number;
  checkpoints: number;
  /** Checkpoints dated outside their key's window, if there are any. The seal vouches for their records. */
  outside_window?: number;
  /** Above 1 where retention has removed the oldest records. */
  first_seq?: number;
  sealed_at?: number;
  line?: number;
  problem?: string;
}

/** Checks an export against the folder's public keys and revocations. It needs no private key and no running node. */
export function verifyExport(file: string, dir: string): LogVerdict {
  const verifier = new ChainVerifier(new Keyring(readTrust(dir)));
  const inbox = readRevocations(dir);
  let line = 0;
  let problem: string | undefined;
  for (const text of linesOf(file)) {
    line++;
    problem = text ? verifier.add(text) : undefined;
    if (problem) break;
  }
  const { records, checkpoints, outsideWindow, first, seal } = verifier;
  problem ??= verifier.end(inbox.revocations.keys) ?? possibleRevocationOf(seal?.kid ?? '', inbox);
  const counts = { records, checkpoints, outside_window: outsideWindow || undefined, first_seq: first?.seq };
  return problem ? { verified: false, ...counts, line, problem } : { verified: true, ...counts, sealed_at: seal?.iat };
}

/** A revocation that cannot be checked is not passed over if it could be that of this key. */
function possibleRevocationOf(kid: string, { unverified }: InboxRevocations): string | undefined {
  const unchecked = unverified.find(({ signed }) => !signed || signed.body.includes(kid));
  return unchecked && `the key that sealed it may be revoked: ${unchecked.problem}`;
}
