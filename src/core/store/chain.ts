import type { Static } from '@sinclair/typebox';
import { digest } from '../protocol/canonical.js';
import { Count, Digest, PROTOCOL_VERSION, Text, Time, Version } from '../protocol/fields.js';
import { type Format, type Keyring, validAt } from '../protocol/keyring.js';
import { demand, refusalCode } from '../protocol/reasons.js';
import { type Signer, seal } from '../protocol/signing.js';
import { choice, closed, conformsTo, Type } from '../validator.js';

/** A place in the chain: a record's number, and the SHA-256 of the line before it. */
export type Position = { seq: number; prev: string };
export const GENESIS: Position = { seq: 1, prev: '0'.repeat(64) };

const Place = closed({ seq: Count, prev: Digest });
export const CheckpointSchema = closed(
  {
    protocol_version: Version,
    log_version: Type.Literal(1),
    // A `seal` closes an export. It is never in the log itself, so an export cannot be cut back to an earlier one.
    type: choice(['checkpoint', 'seal']),
    // Where the log starts after retention, and where this record stands.
    first: Place,
    head: Place,
    iat: Time,
    kid: Text,
  },
  { title: 'Interlock checkpoint' },
);
type Checkpoint = Static<typeof CheckpointSchema>;

const CHECKPOINT: Format<Checkpoint> = {
  purpose: 'checkpoint',
  role: 'runtime',
  maxBytes: 1 << 12,
  conforms: conformsTo(CheckpointSchema),
};

/** Every line starts with its position and then the record's type. */
export function lineOf({ seq, prev }: Position, record: { type: string }): string {
  return `{"seq":${seq},"prev":"${prev}",${JSON.stringify(record).slice(1)}`;
}

export function checkpointLine(fields: Pick<Checkpoint, 'type' | 'first' | 'head' | 'iat'>, signer: Signer): string {
  const document: Checkpoint = { protocol_version: PROTOCOL_VERSION, log_version: 1, ...fields, kid: signer.kid };
  const record = { type: fields.type, at: fields.iat, ...seal('checkpoint', document, signer) };
  return lineOf(fields.head, record);
}

const HINTS: Record<string, string> = {
  UNKNOWN_KEY: '. trust.yaml does not list its key for the runtime; list retired keys again, with not_after',
  KEY_NOT_VALID: ". The seal is dated outside its key's window in trust.yaml; export the log again",
};

const START = /^\{"seq":(\d+),"prev":"([0-9a-f]{64})","type":"(\w+)"/;

/** Checks an export line by line. Each method says what is wrong, or nothing. */
export class ChainVerifier {
  records = 0;
  checkpoints = 0;
  /** Those dated outside their key's window. They count for nothing, and the seal vouches for their records. */
  outsideWindow = 0;
  first: Position | undefined;
  head: Position | undefined;
  seal: Checkpoint | undefined;
  #retainedFrom = GENESIS;

  constructor(private readonly keyring: Keyring) {}

  add(line: string): string | undefined {
    if (this.seal) return 'there is more after the seal';
    const [, seq, prev, type] = START.exec(line) ?? [];
    if (prev === undefined) return 'it is not a log record, or it was reformatted';
    const position = { seq: Number(seq), prev };
    this.first ??= position;
    if (this.head && position.seq !== this.head.seq) {
      return `record ${this.head.seq} should be here, not ${seq}: records were removed or reordered`;
    }
    if (this.head && prev !== this.head.prev) return `record ${position.seq - 1} or this one was edited`;
    this.head = { seq: position.seq + 1, prev: digest(line) };
    if (type !== 'seal') this.records++;
    return type === 'checkpoint' || type === 'seal' ? this.#checkpoint(line, position) : undefined;
  }

  /** A key that was revoked later may have signed checkpoints, since the seal vouches for them, but not the seal. */
  end(revoked: ReadonlySet<string> = new Set()): string | undefined {
    if (!this.seal) return 'the export has no seal: it was cut at the end';
    return revoked.has(this.seal.kid) ? 'the key that sealed it is revoked' : undefined;
  }

  #checkpoint(line: string, position: Position): string | undefined {
    let checkpoint: Checkpoint;
    let inWindow: boolean;
    try {
      const { body, signature } = JSON.parse(line);
      const { document, key } = this.keyring.authenticate(CHECKPOINT, { body, signature });
      checkpoint = document;
      inWindow = validAt(key, checkpoint.iat);
      demand(inWindow || checkpoint.type !== 'seal', 'KEY_NOT_VALID');
      const record = { type: checkpoint.type, at: checkpoint.iat, body, signature };
      if (line !== lineOf(checkpoint.head, record)) return 'the checkpoint does not match the records before it';
    } catch (error) {
      const code = error instanceof SyntaxError ? 'MALFORMED' : refusalCode(error);
      return `the checkpoint does not verify: ${code}${HINTS[code] ?? ''}`;
    }
    if (checkpoint.type === 'checkpoint') {
      if (inWindow) this.checkpoints++;
      else this.outsideWindow++;
      this.#retainedFrom = checkpoint.first;
      return undefined;
    }
    this.seal = checkpoint;
    const { seq, prev } = this.first ?? position;
    const cut = [checkpoint.first, this.#retainedFrom].find((first) => first.seq !== seq || first.prev !== prev);
    return cut && `the log starts at record ${cut.seq} and this export at ${seq}: it was cut at the start`;
  }
}
