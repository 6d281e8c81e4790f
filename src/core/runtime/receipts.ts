import { type Clock, TokenBucket } from '../clock.js';
import { attempt } from '../errors.js';
import { digest } from '../protocol/canonical.js';
import { SILENCE_MS, type Status } from '../protocol/control.js';
import type { Signed } from '../protocol/packet.js';
import type { Fault } from '../protocol/reasons.js';
import { RECEIPT, type Receipt } from '../protocol/receipt.js';
import { type ActiveBundle, findBundle } from './active-bundle.js';
import type { Outcome } from './ports.js';
import { ReceiptOrder } from './receipt-order.js';
import type { Recorder } from './recorder.js';
import { type DecisionRecord, type LogRecord, recordNumberOf } from './records.js';
import type { Targets } from './targets.js';
import {
  type AuthenticReceipt,
  authenticateReceipt,
  type Expected,
  safeActionIn,
  verifyReceipt,
} from './verify-receipt.js';

/** How long after an envelope expires its receipt may take. */
const GRACE_MS = 2 * SILENCE_MS;
/** How many records before the last checkpoint a restarted runtime reads, to find the decisions that lack a receipt. */
const RESTART_RECORDS = 5000;
/** How long a restarted runtime waits to hear from an adapter, which cannot repeat its receipts before that. */
const RESTART_WAIT_MS = 60_000;
/** At least this many of the latest enactments are remembered, to tell a second one from a late receipt. */
const REMEMBERED_ENACTMENTS = 10_000;
/** Anyone on a link can send receipts that do not verify, so only this many a second are recorded. */
const UNVERIFIABLE_PER_SECOND = 10;

/** For each adapter, the serial number of the last receipt that was taken. */
export type ReceiptSerials = [adapter: string, serial: number][];

interface Awaited {
  expected: Expected;
  deadline: number;
  onOutcome?(outcome: Outcome): void;
}

/** Waits for the receipt of every authorization, has each verified, and does what follows. */
export class Receipts {
  /** By decision id. */
  readonly #awaited = new Map<string, Awaited>();
  /** The decisions that an earlier run left without a receipt, each with its adapter, until that is heard from. */
  readonly #inherited = new Map<string, string>();
  /** By adapter id. */
  readonly #orders = new Map<string, ReceiptOrder>();
  readonly #unverifiable: TokenBucket;
  /** Ids of enacted decisions. When the newer set is full, the older is forgotten. */
  #enacted = { newer: new Set<string>(), older: new Set<string>() };

  constructor(
    private readonly recorder: Recorder,
    private readonly clock: Clock,
    private readonly targets: Targets,
  ) {
    this.#unverifiable = new TokenBucket(clock, UNVERIFIABLE_PER_SECOND);
    this.#restoreFromLog();
  }

  /** An authorization has been sent. */
  expect(decisionId: string, expected: Expected, ttlMs: number, onOutcome?: Awaited['onOutcome']): void {
    this.#awaited.set(decisionId, { expected, deadline: this.clock.elapsed() + ttlMs + GRACE_MS, onOutcome });
  }

  /** Takes a receipt that arrived on the link of adapter `link`. */
  receive(active: ActiveBundle, link: string, { body, signature }: Signed): void {
    const arrived = authenticateReceipt({ body, signature }, RECEIPT, active.keyring);
    if ('reason' in arrived) {
      if (this.#unverifiable.take()) this.#recordDeviation(link, null, arrived);
      return;
    }
    for (const due of this.#orderOf(arrived.adapter).add(arrived)) this.#verifyAndAct(active, due);
  }

  /** Takes an adapter's verified status, and gives how far its receipts have come. */
  heard(adapter: string, status: Status): { received: number; acknowledged: number } {
    for (const [decisionId, owedBy] of this.#inherited) {
      if (owedBy !== adapter) continue;
      this.#inherited.delete(decisionId);
      this.#resetDeadline(decisionId);
    }
    for (const decisionId of status.running) this.#resetDeadline(decisionId);
    const order = this.#orderOf(adapter);
    order.skipTo(status.acknowledged);
    return { received: order.received, acknowledged: order.acknowledged };
  }

  /** Records each receipt that is overdue as missing, and stops waiting for it. */
  settleOverdue(): void {
    const now = this.clock.elapsed();
    const fault = {
      reason: 'receipt: missing',
      detail: 'no receipt came in time; one that comes later is still logged',
    };
    for (const [decision_id, awaited] of this.#awaited) {
      if (now < awaited.deadline) continue;
      this.#recordDeviation(awaited.expected.envelope.audience, decision_id, fault);
      this.#settle(awaited, { decision_id, status: 'missing', reason: fault.reason });
    }
  }

  serials(): ReceiptSerials {
    return [...this.#orders].map(([adapter, { received }]) => [adapter, received]);
  }

  /** The caller does this in the transaction of a checkpoint, since retention may then remove the receipts' records. */
  save(serials: ReceiptSerials): void {
    this.recorder.log.database.set('receipts', serials);
  }

  /** The receipts up to these are on this disk, so the adapters may forget them. */
  acknowledge(serials: ReceiptSerials): void {
    for (const [adapter, serial] of serials) this.#orderOf(adapter).acknowledged = serial;
  }

  #verifyAndAct(active: ActiveBundle, authentic: AuthenticReceipt): void {
    const { adapter, receipt, signed } = authentic;
    const { decision_id, action, status, reason } = receipt;
    const expected = this.#expectedOf(active, receipt);
    const fault = verifyReceipt(authentic, { expected, enactedBefore: this.#wasEnacted(decision_id) });

    const at = this.clock.now();
    const deviation = fault?.reason;
    this.recorder.record({ type: 'receipt', at, adapter, decision_id, action, status, reason, deviation, ...signed });
    if (fault) {
      this.#recordDeviation(adapter, decision_id, fault);
      this.targets.deviated(adapter, fault);
    } else {
      this.#rememberIfEnacted(receipt);
    }

    // The refusal of a replayed copy says nothing about the original, which may still be running.
    if (decision_id === null || reason === 'REPLAYED') return;
    const awaited = this.#awaited.get(decision_id);
    // Another adapter must not end the command either, which would put it beyond the reach of a stop.
    if (awaited?.expected.envelope.audience !== adapter) return;
    if (fault) this.#settle(awaited, { decision_id, status: 'unknown', reason: fault.reason });
    else this.#settle(awaited, { decision_id, status, reason }, receipt.result);
  }

  #expectedOf(active: ActiveBundle, { decision_id, action, policy_digest }: Receipt): Expected | undefined {
    const { log } = this.recorder;
    if (decision_id === null) {
      // An adapter may have started, and stopped its targets, under a bundle that this runtime never ran.
      return safeActionIn(findBundle(active, log.database, policy_digest) ?? active.bundle, action);
    }
    const awaited = this.#awaited.get(decision_id);
    if (awaited) return awaited.expected;
    const line = log.line(recordNumberOf(decision_id));
    const record: LogRecord | undefined = line && JSON.parse(line);
    return record?.type === 'decision' && record.decision_id === decision_id ? expectedBy(record) : undefined;
  }

  /** `result` is the receipt's, as JSON text. */
  #settle({ expected, onOutcome }: Awaited, outcome: Outcome, result: string | null = null): void {
    this.#awaited.delete(outcome.decision_id);
    this.targets.settled(outcome, expected.envelope.target);
    if (onOutcome) this.recorder.afterCommit(() => onOutcome({ ...outcome, result: parseResult(result) }));
  }

  #recordDeviation(adapter: string, decision_id: string | null, fault: Fault): void {
    this.recorder.record({ type: 'deviation', at: this.clock.now(), adapter, decision_id, ...fault });
  }

  #resetDeadline(decisionId: string): void {
    const awaited = this.#awaited.get(decisionId);
    if (awaited) awaited.deadline = this.clock.elapsed() + GRACE_MS;
  }

  #wasEnacted(decisionId: string | null): boolean {
    return decisionId !== null && (this.#enacted.newer.has(decisionId) || this.#enacted.older.has(decisionId));
  }

  #rememberIfEnacted({ decision_id, status }: { decision_id: string | null; status: string }): void {
    if (decision_id === null || status !== 'enacted') return;
    const { newer } = this.#enacted;
    newer.add(decision_id);
    if (newer.size >= REMEMBERED_ENACTMENTS) this.#enacted = { newer: new Set(), older: newer };
  }

  #orderOf(adapter: string): ReceiptOrder {
    const order = this.#orders.get(adapter) ?? new ReceiptOrder();
    this.#orders.set(adapter, order);
    return order;
  }

  /** The stored serial numbers are as of the last checkpoint. The end of the log has the rest. */
  #restoreFromLog(): void {
    const { log } = this.recorder;
    for (const [adapter, serial] of log.database.get<ReceiptSerials>('receipts') ?? []) {
      this.#orderOf(adapter).skipTo(serial);
    }
    for (const line of log.lines(Math.max(1, log.lastCheckpoint() - RESTART_RECORDS), log.head.seq)) {
      const record: LogRecord = JSON.parse(line);
      if (record.type === 'decision') {
        const expected = expectedBy(record);
        if (expected) this.expect(record.decision_id, expected, RESTART_WAIT_MS);
      } else if (record.type === 'receipt') {
        this.#awaited.delete(record.decision_id ?? '');
        this.#orderOf(record.adapter).skipTo(JSON.parse(record.body).serial);
        if (!record.deviation) this.#rememberIfEnacted(record);
      } else if (record.type === 'deviation') {
        this.#awaited.delete(record.decision_id ?? '');
      }
    }
    for (const [decisionId, { expected }] of this.#awaited) {
      this.#inherited.set(decisionId, expected.envelope.audience);
    }
  }
}

/** Gives nothing for a decision that authorized nothing. */
function expectedBy({ envelope, boundary }: DecisionRecord): Expected | undefined {
  if (!envelope) return undefined;
  const enforcer = boundary?.adapter_identity as string;
  return { envelope: JSON.parse(envelope.body), digest: digest(envelope.body), enforcer };
}

function parseResult(text: string | null): Outcome['result'] {
  return text === null ? undefined : attempt(() => JSON.parse(text));
}
