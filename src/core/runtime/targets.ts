import type { Clock } from '../clock.js';
import type { CompiledAction, Policy } from '../policy/compile.js';
import { outrankedBy, priorityOf } from '../policy/control.js';
import { Decider, permitted } from '../policy/decider.js';
import type { PolicyInput, Ruling } from '../policy/evaluate.js';
import type { Basis } from '../policy/review.js';
import { SILENCE_MS } from '../protocol/control.js';
import type { Envelope } from '../protocol/envelope.js';
import type { Fault, RefusalCode } from '../protocol/reasons.js';
import type { ActiveBundle } from './active-bundle.js';
import type { BoundaryHealth } from './boundary-health.js';
import { Latches } from './latches.js';
import type { Outcome } from './ports.js';
import type { Recorder } from './recorder.js';

/** After this long the adapter has either had a stop, or has stopped by itself because the runtime was silent. */
const REPEAT_STOP_MS = 2 * SILENCE_MS;

/** Why a stop is sent, as the adapter is told. A revocation gives its refusal code. */
type StopCause =
  | 'DENIED'
  | 'OUTRANKED'
  | 'CANCELLED'
  | 'TIMEOUT'
  | 'NOT_ENACTED'
  | 'PAUSED'
  | 'BOUNDARY_UNHEALTHY'
  | 'RUNTIME_SHUTDOWN'
  | 'RUNTIME_FAILED'
  | RefusalCode;

/** An authorization that its target may still be carrying out. */
export interface IssuedCommand {
  envelope: Envelope;
  basis: Basis;
  /** When its proposal was authorized, on the steady clock. A revision does not move it. */
  since: number;
  revised?: boolean;
  /** Set once it has been told to stop. */
  stopCause?: StopCause;
}

/**
 * What is in effect on each target: who is in control, which commands are running, and which stops are owed.
 * Every stop is sent from here. It leaves at once, without waiting for its record to be committed.
 *
 * An action with a safe action is a stream, in which each command takes the place of the last. Any other action is a
 * goal (or a job), which runs until its receipt comes.
 */
export class Targets {
  /** What keeps targets stopped until a person releases them. */
  readonly latches: Latches;
  /** Who is in control, and what policy remembers of the last command. */
  readonly #decider = new Decider();
  /** By target. */
  readonly #streams = new Map<string, IssuedCommand>();
  /** By decision id. */
  readonly #goals = new Map<string, IssuedCommand>();
  /** The latest stop of each action kind. A link may lose it, so it is repeated for a while. */
  readonly #stopsOwed = new Map<string, { sequence: number; cause: StopCause; until: number }>();
  /** The health that was last recorded and acted on, by boundary id. */
  readonly #knownHealth = new Map<string, string>();
  /** The runtime calls `configure` before anything that needs this. */
  #active!: ActiveBundle;

  constructor(
    private readonly recorder: Recorder,
    private readonly clock: Clock,
  ) {
    this.latches = new Latches(recorder, this.#decider.control.takeovers);
  }

  configure(active: ActiveBundle): void {
    this.#active = active;
  }

  // Questions. None of these changes anything.

  get paused(): boolean {
    return this.latches.paused;
  }

  /** The commands that have not been told to stop. */
  running(): IssuedCommand[] {
    return [...this.#streams.values(), ...this.#goals.values()].filter(({ stopCause }) => !stopCause);
  }

  /** The running commands on this action's target whose proposers have a lower priority than this one. */
  runningBelow({ target }: CompiledAction, proposer: string): IssuedCommand[] {
    return this.running().filter(
      ({ envelope }) => envelope.target === target && this.#outranks(proposer, envelope.agent_id),
    );
  }

  /** A proposer of higher priority than this one, whose goal is running on this action's target. */
  goalOwnerAbove({ target }: CompiledAction, proposer: string): string | undefined {
    for (const { envelope, stopCause } of this.#goals.values()) {
      const owner = envelope.agent_id;
      if (!stopCause && envelope.target === target && this.#outranks(owner, proposer)) return owner;
    }
    return undefined;
  }

  previous(action: CompiledAction, at: number): PolicyInput['previous'] {
    return this.#decider.previous(action, at);
  }

  askPolicy(input: PolicyInput, elapsed: number, approvedDigest?: string): Ruling {
    return this.#decider.ask(this.#active.policy, input, elapsed, approvedDigest);
  }

  // What a decision changes.

  /** Puts the proposer in control of the target, unless it is outranked or may not propose this action. */
  claim(action: CompiledAction, proposer: string, elapsed: number): void {
    const { policy } = this.#active;
    if (!permitted(policy, action, proposer)) return;
    const tookOver = this.#decider.control.claim(policy, action, proposer, elapsed);
    if (tookOver) this.latches.recordTakeover(action.target, proposer);
  }

  authorized(command: IssuedCommand): void {
    const { input, grant } = command.basis;
    this.#decider.authorized(input.action, input.proposer, grant.value, input.at);
    this.#start(command);
  }

  /** The runtime itself has authorized this in place of a stream's running command. */
  revised(command: IssuedCommand): void {
    this.#decider.revised(command.envelope.action, command.basis.grant.value);
    this.#start(command);
  }

  /**
   * A proposal that is not authorized still claims control. It stops the proposer's own stream, and all that lower
   * proposers have running. `fault` is given when the proposal has no decision record to explain the stop.
   */
  notAuthorized(action: CompiledAction, proposer: string, fault?: Fault): void {
    const { policy } = this.#active;
    if (!permitted(policy, action, proposer)) return;
    this.claim(action, proposer, this.clock.elapsed());
    for (const kind of this.#decider.displacedBy(policy, action, proposer)) {
      // The decision's own record explains this stop. Forgetting the command first keeps it from getting another.
      if (!fault) this.#streams.delete(action.target);
      this.#stopKind(kind, 'DENIED', fault ?? { reason: '', detail: '' });
    }
    this.#preempt(action, proposer);
  }

  // What happens to a command afterwards.

  /** The command has passed a review, and rests on this from now on. */
  confirmed(command: IssuedCommand, basis: Basis): void {
    command.basis = basis;
  }

  /** The adapter's watchdog has ended this command of a stream. */
  timedOut({ envelope }: IssuedCommand): void {
    this.#streams.delete(envelope.target);
  }

  /** A command's receipt has come, or is overdue. */
  settled({ decision_id, status, reason }: Outcome, target: string): void {
    this.#goals.delete(decision_id);
    const stream = this.#streams.get(target);
    if (!stream || status === 'enacted') return;
    // A command that did not get through leaves the one before it running on the target, so the stream is stopped.
    // A refusal counts even once a newer command is on its way, or a slow adapter could refuse each in turn.
    const refused = status === 'refused' && reason !== 'SUPERSEDED';
    if (refused || stream.envelope.decision_id === decision_id) {
      this.stop(stream, 'NOT_ENACTED', { reason: `receipt: ${status}`, detail: reason });
    }
  }

  // Boundaries.

  /**
   * Brings a boundary's health up to date.
   * A change is recorded, and stops its targets if it is unhealthy (invariant "Fresh attestation").
   */
  updateHealth(boundary: BoundaryHealth): void {
    boundary.update(this.latches.deviationOf(boundary.adapter.id));
    const { id, fault, stamp } = boundary;
    const health = fault ? `${fault.reason} ${fault.detail}` : stamp.state;
    if (this.#knownHealth.get(id) === health) return;
    this.#knownHealth.set(id, health);
    this.recorder.record({
      type: 'boundary_health',
      at: this.clock.now(),
      boundary: id,
      state: stamp.state,
      severity: fault ? 'high' : 'info',
      ...boundary.explanation,
    });
    if (!fault) return;
    for (const kind of boundary.monitor.boundary.action_kinds) this.#stopKind(kind, 'BOUNDARY_UNHEALTHY', fault);
  }

  updateAllHealth(): void {
    for (const boundary of this.#active.boundaries) this.updateHealth(boundary);
  }

  /** A receipt did not match. The adapter's boundaries are unhealthy until an operator clears that. */
  deviated(adapterId: string, fault: Fault): void {
    this.latches.addDeviation(adapterId, fault);
    this.updateAllHealth();
  }

  /** Says what it cleared. */
  clearDeviations(): string[] {
    const cleared = this.latches.clearDeviations();
    this.updateAllHealth();
    return cleared;
  }

  /** The clock was stepped or the process stalled. Every boundary must attest again, and every stream starts anew. */
  distrustClock(fault: Fault): void {
    for (const { monitor } of this.#active.boundaries) monitor.fail(fault);
    this.updateAllHealth();
    // An advisory boundary stays usable, but policy is about to forget the streams that move through it.
    for (const stream of this.#streams.values()) this.stop(stream, 'BOUNDARY_UNHEALTHY', fault);
    this.#decider.forget();
  }

  // Stops.

  stop(command: IssuedCommand, cause: StopCause, fault: Fault): void {
    const { action, decision_id } = command.envelope;
    if (isStream(command)) {
      this.#stopKind(action, cause, fault);
    } else if (!command.stopCause) {
      command.stopCause = cause;
      this.#sendStop(action, decision_id, cause);
      this.#recordStop(action, decision_id, fault);
    }
  }

  stopAll(cause: StopCause, fault: Fault): void {
    for (const kind of this.#active.policy.actions.keys()) this.#stopKind(kind, cause, fault);
  }

  pause(by: string): void {
    this.stopAll('PAUSED', { reason: 'operator: paused', detail: `by ${by}` });
    this.latches.pause(by);
  }

  /** Stops the proposer's commands that came of this decision. */
  cancel(proposer: string, decisionId: string, fault: Fault): void {
    for (const command of this.running()) {
      const { agent_id, decision_id, request_id } = command.envelope;
      const named = decision_id === decisionId || request_id === decisionId;
      if (named && agent_id === proposer) this.stop(command, 'CANCELLED', fault);
    }
  }

  /** Once the next bundle is active, there is no way left to stop an action kind that it drops. */
  stopKindsDroppedBy(next: Policy): void {
    const fault = { reason: 'proposal: not_permitted', detail: 'the new bundle drops its kind' };
    for (const command of this.running()) {
      if (!next.actions.has(command.envelope.action)) this.stop(command, 'DENIED', fault);
    }
  }

  /** The adapter is still enacting this goal. If it was told to stop, it is told again. */
  repeatGoalStop(decisionId: string): void {
    const goal = this.#goals.get(decisionId);
    if (goal?.stopCause) this.#sendStop(goal.envelope.action, decisionId, goal.stopCause);
  }

  /** Sends an adapter its latest stops again. Each keeps its sequence number, so it leaves a later command alone. */
  repeatStops(adapterId: string): void {
    const { boundaryOf, signer } = this.#active;
    for (const [action, { sequence, cause, until }] of this.#stopsOwed) {
      const adapter = boundaryOf.get(action)?.adapter;
      if (this.clock.elapsed() > until) this.#stopsOwed.delete(action);
      else if (adapter?.id === adapterId) {
        adapter.sendDirective({ type: 'stop', sequence, action, decision_id: null, cause }, signer);
      }
    }
  }

  #start(command: IssuedCommand): void {
    const { action, proposer } = command.basis.input;
    // A stream's command takes the place of the last one, whoever proposed that, with no stop between them.
    if (isStream(command)) this.#streams.delete(action.target);
    this.#preempt(action, proposer);
    if (isStream(command)) this.#streams.set(action.target, command);
    else this.#goals.set(command.envelope.decision_id, command);
  }

  #preempt(action: CompiledAction, proposer: string): void {
    for (const command of this.runningBelow(action, proposer)) this.stop(command, 'OUTRANKED', outrankedBy(proposer));
  }

  /** Stops all commands of one action kind. If it is a stream, so are the other streams that share its target. */
  #stopKind(kind: string, cause: StopCause, fault: Fault): void {
    for (const each of kindsStoppedWith(this.#active.policy, kind)) {
      this.#sendStop(each, null, cause);
      this.#decider.stop(each);
      const commands = this.running().filter(({ envelope }) => envelope.action === each);
      for (const command of commands) {
        command.stopCause = cause;
        if (isStream(command)) this.#streams.delete(command.envelope.target);
      }
      if (commands.length > 0) this.#recordStop(each, null, fault);
    }
  }

  /** Without a decision id, it stops the whole action kind. */
  #sendStop(action: string, decision_id: string | null, cause: StopCause): void {
    const { boundaryOf, signer } = this.#active;
    const adapter = boundaryOf.get(action)?.adapter;
    if (!adapter) return;
    const sequence = adapter.nextSequence();
    const until = this.clock.elapsed() + REPEAT_STOP_MS;
    if (decision_id === null) this.#stopsOwed.set(action, { sequence, cause, until });
    adapter.sendDirective({ type: 'stop', sequence, action, decision_id, cause }, signer);
  }

  #recordStop(action: string, decision_id: string | null, { reason, detail }: Fault): void {
    this.recorder.record({ type: 'stop', at: this.clock.now(), action, decision_id, reason, detail });
  }

  #outranks(one: string, other: string): boolean {
    const { policy } = this.#active;
    return priorityOf(policy, one) > priorityOf(policy, other);
  }
}

function isStream({ basis }: IssuedCommand): boolean {
  return basis.input.action.safe_action !== undefined;
}

function kindsStoppedWith({ actions }: Policy, kind: string): string[] {
  const action = actions.get(kind);
  if (!action?.safe_action) return [kind];
  const others = [...actions.values()].filter(
    (other) => other !== action && other.safe_action && other.target === action.target,
  );
  return [kind, ...others.map((other) => other.kind)];
}
