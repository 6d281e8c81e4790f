import type { Policy } from '../policy/compile.js';
import { type Answer, answerOf, DryRun } from '../policy/dry-run.js';
import type { Observation, Readings } from '../policy/readings.js';
import { canonical } from '../protocol/canonical.js';
import { fromLossless } from '../protocol/lossless.js';
import type { ClaimRecord, DecisionRecord, EventRecord, LogRecord } from './records.js';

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
  /** Likewise for who is in control, which only a start settles. */
  #knowsControl = false;
  /** The targets whose takeover is in the log, and so is for the replayed policy to grant. */
  readonly #takenInLog = new Set<string>();

  /** False for 0.1.0, which timed control by the wall clock and forgot it at a step. */
  #steady = false;

  constructor(policy: Policy) {
    this.#run = new DryRun(policy);
  }

  add(record: LogRecord & { seq: number }): void {
    const { decider } = this.#run;
    if (record.type === 'decision') this.#decide(record);
    else if (record.type === 'state') this.#state.set(record.seq, { value: fromLossless(record.value) });
    else if (record.type === 'checkpoint') this.#state.clear();
    else if (record.type === 'claim') this.#claim(record);
    else if (record.type === 'event') this.#event(record);
    else if (record.type === 'stop' && record.decision_id === null) decider.stop(record.action);
  }

  #claim({ proposer, actions, elapsed_ms }: ClaimRecord): void {
    const { decider, policy } = this.#run;
    this.#steady = true;
    for (const kind of actions) {
      const action = policy.actions.get(kind);
      if (action) decider.refused(policy, action, proposer, elapsed_ms);
    }
  }

  #event({ event, takeovers = [] }: EventRecord): void {
    const { decider, policy } = this.#run;
    const { control } = decider;
    if (['started', 'clock_stepped', 'process_stalled'].includes(event)) {
      decider.forget();
      this.#fromStart = true;
    }
    if (event === 'started') {
      control.forgetClaims();
      this.#knowsControl = true;
      const inherited = takeovers.filter(({ target }) => !this.#takenInLog.has(target));
      for (const { target, proposer } of inherited) control.takeovers.set(target, proposer);
    } else if (event === 'takeover') {
      for (const { target, proposer } of takeovers) {
        this.#takenInLog.add(target);
        control.takeOver(policy, target, proposer);
      }
    } else if (event === 'resumed') control.takeovers.clear();
    else if (event === 'clock_stepped' && !this.#steady) control.forgetClaims();
  }

  #decide(record: DecisionRecord): void {
    const { at, decision_id, proposer, action: kind, verdict, reason, rule, state, proposed = null } = record;
    const { decider, policy } = this.#run;
    const authorized = verdict === 'deny' ? undefined : (record.authorized ?? proposed);
    const now = record.elapsed_ms ?? at;
    this.#steady = record.elapsed_ms !== undefined;
    const lacksLast = !this.#fromStart && (record.envelope || reason.includes('rate_limit'));
    const lacksControl = !this.#knowsControl && reason.includes('outranked');
    const unseeded = !decider.knows(kind) && (lacksLast || lacksControl);
    if (!state || unseeded || record.revision) {
      this.comparison.skipped++;
      const action = policy.actions.get(kind);
      if (!action) return;
      if (record.revision) decider.revised(kind, authorized as never);
      else if (record.envelope) {
        decider.control.claim(policy, action, proposer, now);
        decider.authorized(action, proposer, authorized as never, at);
      } else if (!record.request_id) decider.refused(policy, action, proposer, now);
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
    const after = answerOf(this.#run.decide(proposer, kind, value, at, readings, { approved, now }));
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
