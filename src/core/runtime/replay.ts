import { Comparison } from '../policy/comparison.js';
import type { Policy } from '../policy/compile.js';
import { DryRun } from '../policy/dry-run.js';
import type { Observation, Readings } from '../policy/readings.js';
import type { JsonObject } from '../protocol/canonical.js';
import { fromLossless } from '../protocol/lossless.js';
import type { CitedState, ClaimRecord, DecisionRecord, EventRecord, LogRecord } from './records.js';

/**
 * Runs a log's proposals through a policy. The log holds what the runtime made of its messages and its clock: each
 * state's age, and each stop and revision. So this feeds the `DryRun` within a `PolicyRun` directly.
 */
export class LogReplay {
  readonly comparison = new Comparison();
  readonly #run: DryRun;
  /** By record number. No decision cites one across a checkpoint. */
  readonly #observations = new Map<number, Observation>();
  /** False while retention may have removed the commands that the first decisions built on. */
  #knowsLastCommands = false;
  /** False until a start of the runtime, before which anyone may have been in control. */
  #knowsControl = false;
  /** The targets whose takeover is in the log. The replayed policy decides whether it grants those. */
  readonly #takenOverInLog = new Set<string>();
  /** False for a log of 0.1.0, which timed control by the wall clock and forgot it when that was stepped. */
  #hasSteadyClock = false;

  constructor(policy: Policy) {
    this.#run = new DryRun(policy);
  }

  add(record: LogRecord & { seq: number }): void {
    switch (record.type) {
      case 'decision':
        this.#decision(record);
        break;
      case 'state':
        this.#observations.set(record.seq, { value: fromLossless(record.value) });
        break;
      case 'checkpoint':
        this.#observations.clear();
        break;
      case 'claim':
        this.#claim(record);
        break;
      case 'event':
        this.#event(record);
        break;
      case 'stop':
        if (record.decision_id === null) this.#run.decider.stop(record.action);
    }
  }

  #claim({ proposer, actions, elapsed_ms }: ClaimRecord): void {
    const { decider, policy } = this.#run;
    this.#hasSteadyClock = true;
    for (const kind of actions) {
      const action = policy.actions.get(kind);
      if (action) decider.notAuthorized(policy, action, proposer, elapsed_ms);
    }
  }

  #event({ event, takeovers = [] }: EventRecord): void {
    const { decider, policy } = this.#run;
    const { control } = decider;
    if (['started', 'clock_stepped', 'process_stalled'].includes(event)) {
      decider.forget();
      this.#knowsLastCommands = true;
    }
    if (event === 'started') {
      control.forgetClaims();
      this.#knowsControl = true;
      const inherited = takeovers.filter(({ target }) => !this.#takenOverInLog.has(target));
      for (const { target, proposer } of inherited) control.takeovers.set(target, proposer);
    }
    if (event === 'takeover') {
      for (const { target, proposer } of takeovers) {
        this.#takenOverInLog.add(target);
        control.takeOver(policy, target, proposer);
      }
    }
    if (event === 'resumed') control.takeovers.clear();
    if (event === 'clock_stepped' && !this.#hasSteadyClock) control.forgetClaims();
  }

  #decision(record: DecisionRecord): void {
    this.#hasSteadyClock = record.elapsed_ms !== undefined;
    // A decision that policy did not make cites no state.
    if (record.state && !record.revision && !this.#restsOnRemovedRecords(record)) {
      this.#compare(record, this.#readingsOf(record.state));
    } else {
      this.comparison.skipped++;
      this.#adopt(record);
    }
  }

  #restsOnRemovedRecords({ action, envelope, reason }: DecisionRecord): boolean {
    if (this.#run.decider.knows(action)) return false;
    const usedLastCommand = Boolean(envelope) || reason.includes('rate_limit');
    return (usedLastCommand && !this.#knowsLastCommands) || (reason.includes('outranked') && !this.#knowsControl);
  }

  #compare(record: DecisionRecord, readings: Readings): void {
    const { at, decision_id, proposer, action, verdict, reason, rule, proposed = null } = record;
    // Only a denied value can hold a number that JSON lacks.
    const value = verdict === 'deny' ? fromLossless(proposed) : proposed;
    const approved = record.approval && JSON.parse(record.approval.body).parameters_digest;
    const ruling = this.#run.decide({ proposer, action, value, at, elapsed: record.elapsed_ms, approved }, readings);
    this.comparison.add({
      at,
      decision_id,
      proposer,
      action,
      before: { verdict, reason, rule, authorized: verdict === 'deny' ? undefined : (record.authorized ?? proposed) },
      after: { verdict: ruling.verdict, reason: ruling.reason, rule: ruling.rule, authorized: ruling.grant?.value },
    });
  }

  /** Remembers a decision as it was made, for the sake of those that follow. */
  #adopt(record: DecisionRecord): void {
    const { decider, policy } = this.#run;
    const { at, proposer, elapsed_ms: elapsed = at } = record;
    const action = policy.actions.get(record.action);
    if (!action) return;
    const authorized = (record.authorized ?? record.proposed) as JsonObject;
    if (record.revision) {
      decider.revised(action.kind, authorized);
    } else if (record.envelope) {
      decider.control.claim(policy, action, proposer, elapsed);
      decider.authorized(action, proposer, authorized, at);
    } else if (!record.request_id) {
      decider.notAuthorized(policy, action, proposer, elapsed);
    }
  }

  #readingsOf(cited: Record<string, CitedState>): Readings {
    const readings: Readings = {};
    for (const [name, { seq, age_ms, others, problem }] of Object.entries(cited)) {
      const observation = this.#observations.get(seq);
      const rest = others?.flatMap((other) => this.#observations.get(other) ?? []);
      readings[name] = observation && { observation, others: rest, ageMs: age_ms, problem };
    }
    return readings;
  }
}
