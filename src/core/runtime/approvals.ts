import { attempt } from '../errors.js';
import { APPROVAL, type Approval, type ApprovalRequest, covers } from '../protocol/approval.js';
import type { JsonObject } from '../protocol/canonical.js';
import type { Keyring } from '../protocol/keyring.js';
import type { Signed } from '../protocol/packet.js';
import { demand } from '../protocol/reasons.js';
import type { Database } from '../store/database.js';
import type { Proposal } from './ports.js';

const MOST_PENDING_PER_PROPOSER = 16;

/** A proposal that waits for a person. It is stored, so it survives a restart. */
export interface Pending {
  decision_id: string;
  proposer: string;
  rule: string;
  at: number;
  expires: number;
  request: ApprovalRequest;
  proposed: JsonObject;
  /** Exactly what will run. */
  authorized: JsonObject;
  resource_scope: string[];
}

/** A pending proposal, with what only this run of the runtime knows of it. */
export interface WaitingProposal extends Pending {
  proposal: Proposal;
  /** Approvals of it that were refused. The next bundle may list their key. */
  refused?: Signed[];
  granted?: { signed: Signed; approval: Approval };
  /** It is approved, and waits only for an attestation. It can still be cancelled, be revoked or expire. */
  submitted?: boolean;
}

export function pendingIn(database: Database): Pending[] {
  return database.list<Pending>('pending:*').sort((a, b) => a.at - b.at);
}

/** The proposals that wait for a person, and the approvals that have come for them. */
export class Approvals {
  /** By decision id. */
  readonly waiting = new Map<string, WaitingProposal>();

  constructor(private readonly database: Database) {
    for (const pending of pendingIn(database)) {
      const proposal = { proposer: pending.proposer, action: pending.request.action, value: pending.proposed };
      this.waiting.set(pending.decision_id, { ...pending, proposal });
    }
  }

  hasRoom(proposer: string): boolean {
    return [...this.waiting.values()].filter((one) => one.proposer === proposer).length < MOST_PENDING_PER_PROPOSER;
  }

  add(pending: Pending, proposal: Proposal): void {
    this.database.set(`pending:${pending.decision_id}`, pending);
    // The request has a timeout of its own, so the proposal's age no longer counts.
    this.waiting.set(pending.decision_id, {
      ...pending,
      proposal: { ...proposal, value: pending.proposed, sentAt: undefined },
    });
  }

  /** Throws a Refusal. An approval for nothing that is waiting is ignored: it has been used, or has expired. */
  grant(signed: Signed, keyring: Keyring): void {
    // The unverified text only selects a request. The approval counts once it is verified and covers that request.
    const waiting = [...this.waiting.values()].find(({ request }) => signed.body.includes(request.envelope_id));
    if (!waiting) return;
    try {
      const approval = keyring.open(APPROVAL, signed).document;
      demand(covers(approval, waiting.request), 'APPROVAL_INVALID');
      waiting.granted = { signed, approval };
    } catch (refusal) {
      waiting.refused = [...(waiting.refused ?? []), signed];
      throw refusal;
    }
  }

  /** Tries the refused approvals under a new bundle's keys. */
  reconsider(keyring: Keyring): void {
    const refused = [...this.waiting.values()].flatMap(({ refused }) => refused?.splice(0) ?? []);
    for (const signed of refused) attempt(() => this.grant(signed, keyring));
  }

  remove(decisionId: string): void {
    this.database.set(`pending:${decisionId}`, undefined);
    this.waiting.delete(decisionId);
  }
}
