import type { Policy } from '../policy/compile.js';
import { type Answer, answerOf, DryRun } from '../policy/dry-run.js';
import type { Observation, Readings } from '../policy/readings.js';
import { canonical } from '../protocol/canonical.js';
import { fromLossless } from '../protocol/lossless.js';
import type { DecisionRecord, LogRecord } from './records.js';

const MOST_EXAMPLES = 20;

export interface Change {
  at: number;
  decision_id?: string;
  proposer: string;
  action: string;
  before: Answer;
  after: Answer;
}

/** Counts how two sets of answers differ, and keeps the first few examples. */
export class Comparison {
  decisions = 0;
  changed = 0;
  /** Decisions that policy did not make, such as denials by an unhealthy boundary. */
  skipped = 0;
  readonly transitions: Record<string, number> = {};
  readonly examples: Change[] = [];

  add(change: Change): void {
    const { before, after } = change;
    this.decisions++;
    const [was, is] = [before.authorized ?? null, after.authorized ?? null];
    const sameValue = JSON.stringify(was) === JSON.stringify(is) || canonical(was) === canonical(is);
    if (before.verdict === after.verdict && before.reason === after.reason && sameValue) return;
    const transition = `${before.verdict} -> ${after.verdict} (${after.reason}${after.rule && `, rule ${after.rule}`})`;
    this.transitions[transition] = (this.transitions[transition] ?? 0) + 1;
    if (this.changed++ < MOST_EXAMPLES) this.examples.push(change);
  }
}

/** Runs a log's proposals, with the state that they met, through a policy. */
export class LogReplay {
  readonly comparison = new Comparison();
  readonly #run: DryRun;
  /** By record number. No decision cites one across a checkpoint. */
  readonly #state = new Map<number, Observation>();
  /** False while retention may have cut off what the first decisions remember. */
  #fromStart = false;

  constructor(policy: Policy) {
    this.#run = new DryRun(policy);
  }

  add(record: LogRecord & { seq: number }): void {
    const { decider } = this.#run;
    if (record.type === 'decision') this.#decide(record);
    else if (record.type === 'state') this.#state.set(record.seq, { value: fromLossless(record.value) });
    else if (record.type === 'checkpoint') this.#state.clear();
    else if (record.type === 'event' && record.event === 'resumed') decider.control.takeovers.clear();
    else if (record.type === 'stop' && record.decision_id === null) decider.stop(record.action);
    else if (record.type === 'event' && ['started', 'clock_stepped', 'process_stalled'].includes(record.event)) {
      decider.forget();
      if (record.event !== 'process_stalled') decider.control.forgetClaims();
      this.#fromStart = true;
    }
  }

  #decide(record: DecisionRecord): void {
    const { at, decision_id, proposer, action: kind, verdict, reason, rule, state, proposed = null } = record;
    const { decider, policy } = this.#run;
    const authorized = verdict === 'deny' ? undefined : (record.authorized ?? proposed);
    const unseeded =
      !this.#fromStart && !decider.knows(kind) && (record.envelope || /outranked|rate_limit/.test(reason));
    if (!state || unseeded || record.revision) {
      this.comparison.skipped++;
      const action = policy.actions.get(kind);
      if (!action) return;
      if (record.revision) decider.revised(kind, authorized as never);
      else if (record.envelope) {
        decider.control.claim(policy, action, proposer, at);
        decider.authorized(action, proposer, authorized as never, at);
      } else if (!record.request_id) decider.refused(policy, action, proposer, at);
      return;
    }
    const readings: Readings = {};
    for (const [name, { seq, age_ms, others, problem }] of Object.entries(state)) {
      const observation = this.#state.get(seq);
      const rest = others?.flatMap((other) => this.#state.get(other) ?? []);
      readings[name] = observation && { observation, others: rest, ageMs: age_ms, problem };
    }
    const approved = record.approval && JSON.parse(record.approval.body).parameters_digest;
    const value = verdict === 'deny' ? fromLossless(proposed) : proposed;
    const after = answerOf(this.#run.decide(proposer, kind, value, at, readings, { approved }));
    this.comparison.add({
      at,
      decision_id,
      proposer,
      action: kind,
      before: { verdict, reason, rule, authorized },
      after,
    });
  }
}
