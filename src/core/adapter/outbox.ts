import type { Clock } from '../clock.js';
import { canonical, digest } from '../protocol/canonical.js';
import { PROTOCOL_VERSION } from '../protocol/fields.js';
import { maySign } from '../protocol/key-window.js';
import { toResult } from '../protocol/lossless.js';
import type { Packet, Signed } from '../protocol/packet.js';
import { type Binding, MAX_RESULT_BYTES, type Receipt } from '../protocol/receipt.js';
import { type Signer, seal } from '../protocol/signing.js';
import type { Ledger } from '../store/ledger.js';

const RESEND_BATCH = 500;

export interface Ending {
  /** The ledger entry, if one was begun. */
  entry?: number;
  binding: Binding;
  status: Receipt['status'];
  reason: string;
  result?: unknown;
}

/** Signs receipts, keeps them in the ledger, and repeats them until the runtime has them on disk. */
export class Outbox {
  /** The last receipt that had been issued at the previous sync, and what the runtime had then. */
  #due = 0;
  #received = -1;

  constructor(
    private readonly ledger: Ledger,
    private readonly clock: Clock,
    private readonly signer: () => Signer,
    private readonly send: (packet: Packet) => void,
  ) {}

  /** Sends the receipts even if the ledger fails, and then throws. */
  issue(endings: Ending[]): void {
    if (endings.length === 0) return;
    const { ledger } = this;
    const at = this.clock.now();
    const receipts = endings.map((ending) => ({ ending, signed: this.#sign(ending, at), serial: ledger.marks.serial }));
    try {
      ledger.database.write(() => {
        for (const { ending, signed, serial } of receipts) {
          ledger.complete(ending.entry ?? ledger.begin(ending.binding, at), serial, signed);
        }
      });
    } finally {
      for (const { signed } of receipts) if (signed.signature) this.send({ kind: 'receipt', ...signed });
    }
  }

  /** Takes the runtime's word on what it has, and repeats what is overdue once that stops growing. */
  synced(received: number, acknowledged: number): void {
    const { marks } = this.ledger;
    // A new ledger goes on above the old one's serials, which a clock that was ahead may have led.
    marks.serial = Math.max(marks.serial, received);
    marks.acknowledged = Math.max(marks.acknowledged, Math.min(acknowledged, marks.serial));
    if (received < this.#due && received === this.#received && maySign(this.signer(), this.clock.now())) {
      for (const signed of this.ledger.receiptsAfter(received, RESEND_BATCH)) {
        this.send({ kind: 'receipt', ...this.#underCurrentKey(signed) });
      }
    }
    [this.#due, this.#received] = [marks.serial, received];
  }

  #sign({ binding, status, reason, result }: Ending, iat: number): Signed {
    const { marks } = this.ledger;
    const previous = marks.serial;
    // Led by the clock, so that a serial is not used again even if power loss takes the ledger's tail.
    marks.serial = Math.max(previous + 1, iat * 1000);
    const signer = this.signer();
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
    return maySign(signer, iat) ? seal('receipt', receipt, signer) : { body: canonical(receipt), signature: '' };
  }

  /** A receipt under a key that has since been retired would never be acknowledged. */
  #underCurrentKey(signed: Signed): Signed {
    const [receipt, signer]: [Receipt, Signer] = [JSON.parse(signed.body), this.signer()];
    const renewed = { ...receipt, kid: signer.kid, iat: this.clock.now() };
    return receipt.kid === signer.kid && signed.signature ? signed : seal('receipt', renewed, signer);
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
