import { TokenBucket } from '../clock.js';
import type { Bundle } from '../manifest/bundle.js';
import { digest } from '../protocol/canonical.js';
import { SILENCE_MS } from '../protocol/control.js';
import type { Keyring } from '../protocol/keyring.js';
import type { Signed } from '../protocol/packet.js';
import { boundaryFault, type Fault, refusalCode } from '../protocol/reasons.js';
import { RECEIPT, type Receipt } from '../protocol/receipt.js';
import type { Journal } from './journal.js';
import type { Outcome } from './ports.js';
import { type DecisionRecord, type LogRecord, recordNumberOf } from './records.js';
import { checkReceipt, type Expected, safeActionIn } from './verify-receipt.js';

/** How long after an envelope expires its receipt may take. */
const GRACE_MS = 2 * SILENCE_MS;
const MOST_EARLY = 5000;
/** How long a restarted runtime waits to hear from an adapter, which cannot repeat its receipts before that. */
const REJOIN_MS = 60_000;
/** At least this many of the latest enactments are remembered, to tell a second one from a late receipt. */
const REMEMBERED = 10_000;

interface Awaited extends Expected {
  deadline: number;
  onOutcome?(outcome: Outcome): void;
}

/** One adapter's receipts, which are taken in order and once each. */
interface Stream {
  received: number;
  /** Receipts that came after a gap, by the serial that they follow. */
  early: Map<number, { receipt: Receipt; signed: Signed }>;
  /** Decisions that an earlier run left unanswered. */
  inherited: string[];
}

export interface ReceiptContext {
  journal: Journal;
  keyring(): Keyring;
  /** The bundle whose safe actions a receipt with this digest is held to. */
  bundle(digest: string): Bundle | undefined;
  deviated(adapter: string, fault: Fault): void;
  settled(outcome: Outcome, target: string): void;
}

/** Holds every authorization to its receipt. */
export class Receipts {
  readonly #awaited = new Map<string, Awaited>();
  readonly #streams = new Map<string, Stream>();
  readonly #noise: TokenBucket;
  #enacted = { newer: new Set<string>(), older: new Set<string>() };

  constructor(private readonly context: ReceiptContext) {
    const { log, clock } = context.journal;
    this.#noise = new TokenBucket(clock, 10);
    for (const [adapter, received] of log.database.get<[string, number][]>('receipts') ?? [])
      this.skipTo(adapter, received);
    // The stored marks are as of the last checkpoint; the tail has the rest, and what is still unanswered.
    for (const line of log.lines(Math.max(1, log.lastCheckpoint() - MOST_EARLY), log.head.seq)) {
      const record: LogRecord = JSON.parse(line);
      if (record.type === 'decision' && record.envelope)
        this.await(record.decision_id, expectedBy(record) as Expected, REJOIN_MS);
      if (record.type === 'receipt' || record.type === 'deviation') this.#awaited.delete(record.decision_id ?? '');
      if (record.type === 'receipt') this.skipTo(record.adapter, JSON.parse(record.body).serial);
      if (record.type === 'receipt' && !record.deviation) this.#enactedAgain(record);
    }
    for (const [decisionId, { envelope }] of this.#awaited) this.#stream(envelope.audience).inherited.push(decisionId);
  }

  await(decisionId: string, expected: Expected, ttl: number, onOutcome?: Awaited['onOutcome']): void {
    const deadline = this.context.journal.clock.elapsed() + ttl + GRACE_MS;
    this.#awaited.set(decisionId, {
      envelope: expected.envelope,
      digest: expected.digest,
      enforcer: expected.enforcer,
      deadline,
      onOutcome,
    });
  }

  /** The adapter says that it is still enacting this. */
  extend(decisionId: string): void {
    const awaited = this.#awaited.get(decisionId);
    if (awaited) awaited.deadline = this.context.journal.clock.elapsed() + GRACE_MS;
  }

  /** The adapter is in touch, so the receipts that it owes an earlier run are now due. */
  heard(adapter: string): void {
    for (const decisionId of this.#stream(adapter).inherited.splice(0)) this.extend(decisionId);
  }

  /** The last receipt taken from each adapter. */
  marks(): [string, number][] {
    return [...this.#streams].map(([adapter, { received }]) => [adapter, received]);
  }

  /** Nothing up to `serial` is still to come. Gives the last receipt taken. */
  skipTo(adapter: string, serial: number): number {
    const stream = this.#stream(adapter);
    stream.received = Math.max(stream.received, serial);
    return stream.received;
  }

  receive(link: string, { body, signature }: Signed): void {
    const signed = { body, signature };
    let opened: { document: Receipt; owner: string };
    try {
      opened = this.context.keyring().open(RECEIPT, signed);
    } catch (error) {
      if (this.#noise.take())
        this.#deviation(link, null, { reason: 'receipt: unverifiable', detail: refusalCode(error) });
      return;
    }
    const stream = this.#stream(opened.owner);
    let next: { receipt: Receipt; signed: Signed } | undefined = { receipt: opened.document, signed };
    if (next.receipt.serial <= stream.received) return;
    if (next.receipt.previous > stream.received) {
      if (stream.early.size < MOST_EARLY) stream.early.set(next.receipt.previous, next);
      return;
    }
    if (stream.early.size > 0) this.#takeStranded(opened.owner, stream, next.receipt.serial);
    for (; next; next = stream.early.get(stream.received)) {
      stream.early.delete(next.receipt.previous);
      stream.received = Math.max(next.receipt.serial, stream.received + 1);
      this.#take(opened.owner, next.receipt, next.signed);
    }
  }

  sweep(): void {
    const now = this.context.journal.clock.elapsed();
    for (const [decisionId, { deadline, envelope }] of this.#awaited) {
      if (now < deadline) continue;
      const fault = {
        reason: 'receipt: missing',
        detail: 'no receipt came in time; one that comes later is still logged',
      };
      this.#deviation(envelope.audience, decisionId, fault);
      this.#settle({ decision_id: decisionId, status: 'missing', reason: fault.reason });
    }
  }

  #stream(adapter: string): Stream {
    if (!this.#streams.has(adapter)) this.#streams.set(adapter, { received: 0, early: new Map(), inherited: [] });
    return this.#streams.get(adapter) as Stream;
  }

  /** An adapter that has lost its ledger can never fill the gap that these wait behind. */
  #takeStranded(adapter: string, stream: Stream, before: number): void {
    const stranded = [...stream.early.values()].filter(({ receipt }) => receipt.serial < before);
    for (const { receipt, signed } of stranded.sort((a, b) => a.receipt.serial - b.receipt.serial)) {
      stream.early.delete(receipt.previous);
      if (receipt.serial > stream.received) this.#take(adapter, receipt, signed);
    }
  }

  #take(adapter: string, receipt: Receipt, signed: Signed): void {
    const { journal } = this.context;
    const { decision_id, action, status, reason, result } = receipt;
    const fault = this.#judge(adapter, receipt) ?? this.#enactedAgain(receipt);
    const at = journal.clock.now();
    journal.record({
      type: 'receipt',
      at,
      adapter,
      decision_id,
      action,
      status,
      reason,
      deviation: fault?.reason,
      ...signed,
    });
    if (fault) {
      this.#deviation(adapter, decision_id, fault);
      this.context.deviated(adapter, fault);
    }
    // A refused copy says nothing about the original, which may still be running.
    if (decision_id === null || reason === 'REPLAYED') return;
    // Nor can another adapter end it, and so put it beyond the reach of a stop.
    if (this.#awaited.get(decision_id)?.envelope.audience !== adapter) return;
    if (fault) this.#settle({ decision_id, status: 'unknown', reason: fault.reason });
    else this.#settle({ decision_id, status, reason }, result);
  }

  #judge(adapter: string, receipt: Receipt): Fault | undefined {
    const { decision_id, status } = receipt;
    const bundle = decision_id === null ? this.context.bundle(receipt.policy_digest) : undefined;
    const expected =
      decision_id === null
        ? bundle && safeActionIn(bundle, receipt.action)
        : (this.#awaited.get(decision_id) ?? this.#recall(decision_id));
    // A refusal enacted nothing, so it cannot be unfaithful; only who speaks for the decision matters.
    if (status === 'refused' && (!expected || expected.envelope.audience === adapter)) return undefined;
    if (expected) return checkReceipt(receipt, adapter, expected);
    return boundaryFault('receipt_mismatch', 'neither a decision in this log nor a safe action authorized it');
  }

  /** Notes an enactment, and gives a fault if its decision has had one. */
  #enactedAgain({ decision_id, status }: { decision_id: string | null; status: string }): Fault | undefined {
    if (decision_id === null || status !== 'enacted') return undefined;
    const { newer, older } = this.#enacted;
    if (newer.has(decision_id) || older.has(decision_id))
      return boundaryFault('receipt_mismatch', 'its authorization was enacted a second time');
    if (newer.add(decision_id).size >= REMEMBERED) this.#enacted = { newer: new Set(), older: newer };
    return undefined;
  }

  /** A decision's id ends in its record's number. */
  #recall(decisionId: string): Expected | undefined {
    const line = this.context.journal.log.line(recordNumberOf(decisionId));
    const record: DecisionRecord | undefined = line && JSON.parse(line);
    return record?.type === 'decision' && record.decision_id === decisionId ? expectedBy(record) : undefined;
  }

  #settle(outcome: Outcome, result: string | null = null): void {
    const { envelope, onOutcome } = this.#awaited.get(outcome.decision_id) as Awaited;
    this.#awaited.delete(outcome.decision_id);
    this.context.settled(outcome, envelope.target);
    if (onOutcome) this.context.journal.afterCommit(() => onOutcome({ ...outcome, result: parsed(result) }));
  }

  #deviation(adapter: string, decision_id: string | null, fault: Fault): void {
    const { journal } = this.context;
    journal.record({ type: 'deviation', at: journal.clock.now(), adapter, decision_id, ...fault });
  }
}

function expectedBy({ envelope, boundary }: DecisionRecord): Expected | undefined {
  return (
    envelope && {
      envelope: JSON.parse(envelope.body),
      digest: digest(envelope.body),
      enforcer: boundary?.adapter_identity as string,
    }
  );
}

function parsed(result: string | null): Outcome['result'] {
  try {
    return JSON.parse(result ?? '');
  } catch {
    return undefined;
  }
}
