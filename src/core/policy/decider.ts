import { digest, type JsonObject } from '../protocol/canonical.js';
import type { Fault } from '../protocol/reasons.js';
import type { CompiledAction, Policy } from './compile.js';
import { Control, priorityOf } from './control.js';
import { deny, evaluate, type PolicyInput, type Ruling } from './evaluate.js';
import type { TransformContext } from './extensions.js';

/** What was last authorized for one action kind. */
interface Last {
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

/** The proposer's actions are the targets that it may select. */
export function permitted({ manifest }: Policy, action: CompiledAction, proposer: string): boolean {
  return manifest.proposers[proposer]?.actions.includes(action.kind) ?? false;
}

/**
 * Adds to the rules what one decision leaves for the next: who is in control, and what was last authorized.
 * It reads no clock, so the runtime, `policy test` and `policy replay` all get the same answers from it.
 * Each `now` times the holds on control; the runtime gives a clock that cannot be stepped.
 */
export class Decider {
  readonly #last = new Map<string, Last>();

  constructor(readonly control = new Control()) {}

  /** `approved` is the digest of the action that a person approved, if this is the decision that follows. */
  decide(policy: Policy, question: PolicyInput, now: number, approved?: string): Ruling {
    const { action, proposer, at } = question;
    if (!permitted(policy, action, proposer)) return deny('proposal: not_permitted');

    const ruling = evaluate(policy, question);
    const above = this.control.claim(policy, action, proposer, now);
    if (above) return { ...deny('policy: outranked', `${above} is in control`), proposed: ruling.proposed };

    const { grant } = ruling;
    if (grant && approved !== undefined && approved !== digest(grant.parameters)) {
      return { ...deny('approval: changed', 'policy now gives another action'), proposed: ruling.proposed };
    }
    if (grant && approved !== undefined) {
      Object.assign(ruling, { verdict: grant.replaced ? 'replace' : 'allow', reason: 'approval: granted' });
    }
    if (grant && ruling.verdict !== 'require_approval') this.authorized(action, proposer, grant.value, at);
    return ruling;
  }

  /** What a transform is told of the last action. */
  previous({ kind, safe_action: safe }: CompiledAction, at: number): TransformContext['previous'] {
    const last = this.#last.get(kind);
    if (!last) return undefined;
    const stopped = safe !== undefined && (last.stopped || at - last.at >= safe.after_ms);
    return { value: stopped ? safe.value : last.value, at: last.at, stopped };
  }

  authorized({ kind, target, safe_action }: CompiledAction, proposer: string, value: JsonObject, at: number): void {
    if (safe_action) for (const last of this.#last.values()) last.stopped ||= last.target === target;
    this.#last.set(kind, { target, proposer, value, at, stopped: false });
  }

  /** The runtime has replaced the action in effect. */
  revised(kind: string, value: JsonObject): void {
    const last = this.#last.get(kind);
    if (last) last.value = value;
  }

  /**
   * Notes a proposal that was not authorized, for whatever reason. Gives the action kinds that must stop for it:
   * those that move its target under a command of this proposer, or of a lower one.
   */
  refused(policy: Policy, action: CompiledAction, proposer: string, now: number): string[] {
    if (!permitted(policy, action, proposer)) return [];
    this.control.claim(policy, action, proposer, now);
    const kinds: string[] = [];
    for (const [kind, last] of this.#last) {
      if (last.stopped || last.target !== action.target || !policy.actions.get(kind)?.safe_action) continue;
      if (last.proposer !== proposer && priorityOf(policy, last.proposer) >= priorityOf(policy, proposer)) continue;
      last.stopped = true;
      kinds.push(kind);
    }
    return kinds;
  }

  stop(kind: string): void {
    const last = this.#last.get(kind);
    if (last) last.stopped = true;
  }

  knows(kind: string): boolean {
    return this.#last.has(kind);
  }

  /** Forgets what was last authorized, once the clock that timed it cannot be trusted. */
  forget(): void {
    this.#last.clear();
  }
}
