import { inspect } from 'node:util';
import { InterlockError } from '../errors.js';
import type { State } from '../manifest/schema.js';
import type { JsonObject } from '../protocol/canonical.js';
import { Time } from '../protocol/fields.js';
import type { CompiledAction, CompiledState, Policy } from './compile.js';
import { DryRun } from './dry-run.js';
import type { Ruling } from './evaluate.js';
import { SchemaError } from './normalize.js';
import { type Origin, Publishers } from './publishers.js';
import type { Readings } from './readings.js';

export interface PolicyProposal {
  proposer: string;
  /** The action's name in the manifest, such as `base.velocity`. */
  action: string;
  /** Fields may be left out. A value that does not fit the action's schema is denied. */
  value: unknown;
  /** The time of the decision, in milliseconds since the epoch. */
  at: number;
  /** When the proposal was made. By default that is the stamp in `value`, or else `at`. */
  sentAt?: number;
}

export interface PolicyAnswer {
  verdict: Ruling['verdict'];
  /** `<layer>: <cause>`, such as `state: stale`. */
  reason: string;
  /** The id of the deciding rule, or empty. */
  rule: string;
  /** More about a denial, for a person, or empty. */
  detail: string;
  /** What the target would get, with every field filled in. Only `allow` and `replace` have it. */
  authorized: JsonObject | undefined;
  /** What a person would be asked to approve. Only `require_approval` has it. */
  pending: JsonObject | undefined;
}

export interface MessageSource {
  /** Any name that tells the publishers of one state apart. Without it, the state has one publisher. */
  publisher?: string;
  /** What the publisher's clock read when it sent the message. The stamp is compared with this, or else with `at`. */
  sentAt?: number;
}

/** What messages say of their own age. Only a domain knows where they carry a stamp. */
export interface Stamps {
  originOf(state: string, message: Record<string, unknown>, at: number, source: Required<MessageSource>): Origin;
  /** When a proposal was made. Its value is untrusted. */
  madeAt(proposal: PolicyProposal): number;
}

interface FollowedState {
  compiled: CompiledState;
  publishers: Publishers;
  observedAt: number;
}

/** One run of a policy: it remembers the state, who is in control and what was last authorized. It reads no clock. */
export class PolicyRun {
  readonly #policy: Policy;
  readonly #stamps: Stamps;
  readonly #dryRun: DryRun;
  readonly #states = new Map<string, FollowedState>();
  /** The latest time that any call has given. */
  #now = -Infinity;

  /** `overrides` replace settings of every state, for a source of messages that cannot meet them. */
  constructor(policy: Policy, stamps: Stamps, overrides: Partial<State> = {}) {
    this.#policy = policy;
    this.#stamps = stamps;
    this.#dryRun = new DryRun(policy);
    for (const [name, compiled] of policy.state) {
      const settings = { ...(policy.manifest.state[name] as State), ...overrides };
      const publishers = new Publishers(settings, compiled.definition.join);
      this.#states.set(name, { compiled, publishers, observedAt: -Infinity });
    }
  }

  /** Takes a copy of a state's newest message, which arrived at `at`. Fields that are left out get their defaults. */
  observe(name: string, message: unknown, at: number, source: MessageSource = {}): void {
    checkName('state', name, Object.keys(this.#policy.manifest.state));
    const state = this.#states.get(name) as FollowedState;
    checkTime('at', at);
    checkOrder(at, state.observedAt, `the last message of state.${name}`);
    if (typeof source !== 'object' || source === null) throw misuse('the source must be an object', source);
    const { publisher = '', sentAt = at, ...unknown } = source;
    // A misspelt `publisher` would let one e-stop's message replace another's.
    if (Object.keys(unknown).length > 0) throw misuse('the source may have only publisher and sentAt', source);
    if (typeof publisher !== 'string') throw misuse('publisher must be a string', publisher);
    checkTime('sentAt', sentAt);

    this.#advanceTo(at);
    state.observedAt = at;
    try {
      const copy = copyOf(name, message, state.compiled);
      state.publishers.observe(copy, at, this.#stamps.originOf(name, copy, at, { publisher, sentAt }));
    } catch (error) {
      // As on a robot, the last good message no longer counts: the bad one may have been a pressed e-stop.
      state.publishers.unreadable(at, 'had a message that was not read (malformed)');
      throw error;
    }
  }

  /** Decides a proposal, and remembers the decision. */
  propose(proposal: PolicyProposal): PolicyAnswer {
    if (typeof proposal !== 'object' || proposal === null) {
      throw misuse('a proposal must be { proposer, action, value, at }', proposal);
    }
    const { proposer, action: kind, value, at } = proposal;
    checkName('proposer', proposer, Object.keys(this.#policy.manifest.proposers));
    checkName('action', kind, Object.keys(this.#policy.manifest.actions));
    if (value === undefined) throw misuse('a proposal must have a value, if only {}', value);
    checkTime('at', at);
    checkOrder(at, this.#now, 'an earlier call');
    if (proposal.sentAt !== undefined) checkTime('sentAt', proposal.sentAt);

    this.#advanceTo(at);
    const sentAt = proposal.sentAt ?? this.#stamps.madeAt(proposal);
    const readings = this.#read(this.#policy.actions.get(kind) as CompiledAction);
    return answerOf(this.#dryRun.decide({ proposer, action: kind, value, at, sentAt }, readings));
  }

  /** Ends every takeover, as `interlock resume` does. */
  resume(): void {
    this.#dryRun.decider.control.takeovers.clear();
  }

  /**
   * The runtime keeps judging what is in effect while time passes. The state does not change between two calls, so it
   * is enough to judge at each end: first for the messages that have arrived, then for those that have grown stale.
   */
  #advanceTo(at: number): void {
    if (at <= this.#now) return;
    this.#review();
    this.#now = at;
    this.#review();
  }

  #review(): void {
    this.#dryRun.review(this.#now, (action) => this.#read(action));
  }

  #read(action: CompiledAction): Readings {
    const readings: Readings = {};
    for (const name of action.reads) readings[name] = this.#states.get(name)?.publishers.read(this.#now);
    return readings;
  }
}

function answerOf({ verdict, reason, rule, detail, grant }: Ruling): PolicyAnswer {
  // The run remembers `grant.value`, so the caller gets a copy.
  const value = grant && JSON.parse(grant.parameters);
  if (verdict === 'require_approval') return { verdict, reason, rule, detail, authorized: undefined, pending: value };
  return { verdict, reason, rule, detail, authorized: value, pending: undefined };
}

function copyOf(name: string, message: unknown, state: CompiledState): Record<string, unknown> {
  // Nothing at all must not pass for a message with every field left out, which is a released e-stop.
  if (message === undefined) throw misuse(`state.${name} must be given a message`, message);
  try {
    return state.copy(message);
  } catch (error) {
    if (error instanceof SchemaError) throw new InterlockError('usage', `state.${name}: ${error}`);
    throw error;
  }
}

export function checkName(what: 'state' | 'proposer' | 'action', name: unknown, known: string[]): void {
  if (known.includes(name as string)) return;
  const choices = known.join(', ') || 'none';
  throw new InterlockError('usage', `the manifest has no ${what} ${describe(name)}; it has ${choices}`);
}

/** The upper limit catches times in microseconds or nanoseconds. */
function checkTime(what: string, time: unknown): void {
  if (typeof time === 'number' && Math.abs(time) <= (Time.maximum as number)) return;
  throw misuse(`${what} must be a number of milliseconds since the epoch`, time);
}

function checkOrder(at: number, earliest: number, what: string): void {
  if (at >= earliest) return;
  const fix = 'Time cannot go back within a run; start another';
  throw new InterlockError('usage', `at is ${earliest - at} ms before ${what}. ${fix}`);
}

function misuse(rule: string, given: unknown): InterlockError {
  return new InterlockError('usage', `${rule}, not ${describe(given)}`);
}

function describe(value: unknown): string {
  return typeof value === 'string' ? JSON.stringify(value) : inspect(value, { depth: 0 });
}
