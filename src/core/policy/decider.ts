import { digest, type JsonObject } from '../protocol/canonical.js';
import type { Fault } from '../protocol/reasons.js';
import type { CompiledAction, Policy } from './compile.js';
import { Control, outrankedBy, priorityOf } from './control.js';
import { deny, evaluate, type PolicyInput, type Ruling } from './evaluate.js';
import type { TransformContext } from './extensions.js';

/** What was last authorized for one action kind. */
interface LastAuthorized {
  target: string;
  proposer: string;
  value: JsonObject;
  at: number;
  stopped: boolean;
}

/** Why a proposal that was made at `sentAt` is too old at `at`. */
export function staleness(policy: Policy, action: CompiledAction, at: number, sentAt = at): Fault | undefined {
  if (at - sentAt <= action.ttl_ms + policy.manifest.runtime.max_skew_ms) return undefined;
  const detail = `it was sent or stamped ${Math.round(at - sentAt)} ms ago, or the clocks differ`;
  return { reason: 'proposal: stale', detail };
}

/** Whether the manifest lets the proposer propose this action. */
export function permitted({ manifest }: Policy, action: CompiledAction, proposer: string): boolean {
  return manifest.proposers[proposer]?.actions.includes(action.kind) ?? false;
}

/**
 * The rules, with what one decision leaves for the next: who is in control, and what was last authorized.
 * It reads no clock, so the runtime, `policy test` and `policy replay` all get the same answers from it.
 * Each `now` times how long a proposer keeps control; the runtime gives a clock that cannot be stepped.
 */
export class Decider {
  readonly control = new Control();
  /** By action kind. */
  readonly #last = new Map<string, LastAuthorized>();

  /**
   * Gives the ruling on a proposal, and changes nothing.
   * `approved` is the digest of the action that a person approved, if this is the decision that follows.
   */
  ask(policy: Policy, input: PolicyInput, now: number, approved?: string): Ruling {
    const { action, proposer } = input;
    if (!permitted(policy, action, proposer)) return deny('proposal: not_permitted');

    // The rules run even for a proposer that is outranked, so that its record shows what it proposed.
    const ruling = evaluate(policy, input);
    const { grant, proposed } = ruling;
    const above = this.control.above(policy, action.target, proposer, now);
    if (above) {
      const { reason, detail } = outrankedBy(above);
      return { ...deny(reason, detail), proposed };
    }

    if (!grant || approved === undefined) return ruling;
    if (approved !== digest(grant.parameters)) {
      return { ...deny('approval: changed', 'policy now gives another action'), proposed };
    }
    return { ...ruling, verdict: grant.replaced ? 'replace' : 'allow', reason: 'approval: granted' };
  }

  /** As `ask`, and then remembers the proposer's claim to control, and the action if it is authorized. */
  decide(policy: Policy, input: PolicyInput, now: number, approved?: string): Ruling {
    const { action, proposer, at } = input;
    const ruling = this.ask(policy, input, now, approved);
    if (permitted(policy, action, proposer)) this.control.claim(policy, action, proposer, now);
    if (ruling.grant && ruling.verdict !== 'require_approval')
      this.authorized(action, proposer, ruling.grant.value, at);
    return ruling;
  }

  /** What a transform is told of the last action. */
  previous({ kind, safe_action: safe }: CompiledAction, at: number): TransformContext['previous'] {
    const last = this.#last.get(kind);
    if (!last) return undefined;
    const stopped = safe !== undefined && (last.stopped || at - last.at >= safe.after_ms);
    return { value: stopped ? safe.value : last.value, at: last.at, stopped };
  }

  /**
   * The kinds that stop when this proposal is not authorized: streams on its target, of this proposer or
   * a lower one.
   */
  displacedBy(policy: Policy, action: CompiledAction, proposer: string): string[] {
    const kinds: string[] = [];
    for (const [kind, last] of this.#last) {
      const streaming = !last.stopped && last.target === action.target && policy.actions.get(kind)?.safe_action;
      const lower = priorityOf(policy, last.proposer) < priorityOf(policy, proposer);
      if (streaming && (last.proposer === proposer || lower)) kinds.push(kind);
    }
    return kinds;
  }

  knows(kind: string): boolean {
    return this.#last.has(kind);
  }

  authorized({ kind, target, safe_action }: CompiledAction, proposer: string, value: JsonObject, at: number): void {
    // A stream's command takes the place of whatever last moved its target.
    for (const last of this.#last.values()) {
      if (safe_action && last.target === target) last.stopped = true;
    }
    this.#last.set(kind, { target, proposer, value, at, stopped: false });
  }

  /** The runtime has replaced the action in effect. */
  revised(kind: string, value: JsonObject): void {
    const last = this.#last.get(kind);
    if (last) last.value = value;
  }

  /**
   * Remembers a proposal that was not authorized, for whatever reason: it claims control and stops what
   * it displaces.
   */
  notAuthorized(policy: Policy, action: CompiledAction, proposer: string, now: number): void {
    if (!permitted(policy, action, proposer)) return;
    this.control.claim(policy, action, proposer, now);
    for (const kind of this.displacedBy(policy, action, proposer)) this.stop(kind);
  }

  stop(kind: string): void {
    const last = this.#last.get(kind);
    if (last) last.stopped = true;
  }

  /** Forgets what was last authorized, once the clock that timed it cannot be trusted. */
  forget(): void {
    this.#last.clear();
  }
}
