import { canonical, digest } from '../protocol/canonical.js';
import { PROTOCOL_VERSION } from '../protocol/fields.js';
import { maySign } from '../protocol/key-window.js';
import { toResult } from '../protocol/lossless.js';
import type { Signed } from '../protocol/packet.js';
import { type Binding, MAX_RESULT_BYTES, type Receipt } from '../protocol/receipt.js';
import { type Signer, seal } from '../protocol/signing.js';
import type { AdapterParts } from './parts.js';

const RESEND_BATCH = 500;

/** A receipt before it is numbered and signed. */
export interface ReceiptDraft {
  /** The ledger entry, if one was begun. */
  entry?: number;
  binding: Binding;
  status: Receipt['status'];
  reason: string;
  result?: unknown;
}

/** Signs receipts, keeps them in the ledger, and repeats them until the runtime has them on disk. */
export class Outbox {
  readonly #drafts: ReceiptDraft[] = [];
  #working = false;
  /** At the previous sync: the serial of the last receipt issued, and of the last that the runtime had. */
  #previousSync = { issued: 0, received: -1 };

  constructor(
    private readonly parts: Pick<AdapterParts, 'ledger' | 'clock' | 'send' | 'fail'>,
    public signer: Signer,
  ) {}

  /**
   * Does some work, and only then signs the receipts that it added, so that no stop waits for a signature or the disk.
   * An error in either is fatal to the adapter.
   */
  signAfter(work: () => void): void {
    const isNested = this.#working;
    this.#working = true;
    this.#failOnError(work);
    if (isNested) return;
    this.#failOnError(() => this.flush());
    this.#working = false;
  }

  add(draft: ReceiptDraft): void {
    this.signAfter(() => this.#drafts.push(draft));
  }

  flush(): void {
    this.issue(this.#drafts.splice(0));
  }

  /** Sends the receipts even if the ledger fails, and then throws. */
  issue(drafts: ReceiptDraft[]): void {
    if (drafts.length === 0) return;
    const { ledger, clock, send } = this.parts;
    const at = clock.now();
    const receipts = drafts.map((draft) => ({ draft, ...this.#sign(draft, at) }));
    try {
      ledger.database.write(() => {
        for (const { draft, signed, serial } of receipts) {
          ledger.complete(draft.entry ?? ledger.begin(draft.binding, at), serial, signed);
        }
      });
    } finally {
      for (const { signed } of receipts) if (signed.signature) send({ kind: 'receipt', ...signed });
    }
  }

  /** Takes the runtime's word on which receipts it has. If it has made no progress, the rest are sent again. */
  synced(received: number, acknowledged: number): void {
    const { ledger, clock, send } = this.parts;
    const { marks } = ledger;
    // After a ledger was replaced, the runtime may hold higher serials than this one has issued.
    marks.serial = Math.max(marks.serial, received);
    marks.acknowledged = Math.max(marks.acknowledged, Math.min(acknowledged, marks.serial));
    const isStuck = received < this.#previousSync.issued && received === this.#previousSync.received;
    if (isStuck && maySign(this.signer, clock.now())) {
      for (const signed of ledger.receiptsAfter(received, RESEND_BATCH)) {
        send({ kind: 'receipt', ...this.#underCurrentKey(signed) });
      }
    }
    this.#previousSync = { issued: marks.serial, received };
  }

  #failOnError(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.parts.fail(error);
    }
  }

  #sign({ binding, status, reason, result }: ReceiptDraft, iat: number): { signed: Signed; serial: number } {
    const { marks } = this.parts.ledger;
    const previous = marks.serial;
    // Serials grow at least as fast as the clock, so none is used twice even if power loss takes the ledger's end.
    marks.serial = Math.max(previous + 1, iat * 1000);
    const { signer } = this;
    const receipt: Receipt = {
      action: binding.action,
      authorization_digest: binding.authorization_digest,
      boundary: binding.boundary,
      decision_id: binding.decision_id,
      enforcer: binding.enforcer,
      iat,
      kid: signer.kid,
      parameters_digest: binding.parameters_digest,
      policy_digest: binding.policy_digest,
      previous,
      protocol_version: PROTOCOL_VERSION,
      reason,
      result: resultText(result),
      serial: marks.serial,
      status,
      target: binding.target,
    };
    // Outside the key's window it is kept unsigned, until a bundle brings the next key.
    const signed = maySign(signer, iat)
      ? seal('receipt', receipt, signer)
      : { body: canonical(receipt), signature: '' };
    return { signed, serial: receipt.serial };
  }

  /** A receipt under a key that has since been retired would never be acknowledged. */
  #underCurrentKey(signed: Signed): Signed {
    const receipt: Receipt = JSON.parse(signed.body);
    if (receipt.kid === this.signer.kid && signed.signature) return signed;
    const renewed = { ...receipt, kid: this.signer.kid, iat: this.parts.clock.now() };
    return seal('receipt', renewed, this.signer);
  }
}

function resultText(result: unknown): string | null {
  if (result === undefined) return null;
  try {
    const text = JSON.stringify(toResult(result)) ?? null;
    return text?.length > MAX_RESULT_BYTES ? JSON.stringify({ omitted: 'too_large', sha256: digest(text) }) : text;
  } catch {
    return JSON.stringify({ omitted: 'not_json' });
  }
}
