import type { Fault } from '../protocol/reasons.js';
import type { CompiledAction, Policy } from './compile.js';

/** A proposer that a new bundle has dropped outranks all others, so that it keeps its claim until that ends. */
export function priorityOf({ manifest }: Policy, proposer: string): number {
  return manifest.proposers[proposer]?.priority ?? Infinity;
}

export function outrankedBy(proposer: string): Fault {
  return { reason: 'policy: outranked', detail: `${proposer} is in control` };
}

/** Who is in control of each target. Any proposal claims control, whatever becomes of it, unless it is outranked. */
export class Control {
  /** By target, the proposer that keeps it until someone resumes. */
  readonly takeovers = new Map<string, string>();
  /** By target, the proposer that keeps it for a while after its last proposal. */
  readonly #claims = new Map<string, { proposer: string; until: number }>();

  /** The proposer that is in control of the target and outranks this one, if there is one. */
  above(policy: Policy, target: string, proposer: string, now: number): string | undefined {
    const priority = priorityOf(policy, proposer);
    const claim = this.#claims.get(target);
    const claimant = claim && now < claim.until ? claim.proposer : undefined;
    return [this.takeovers.get(target), claimant].find((other) => other && priorityOf(policy, other) > priority);
  }

  /** Puts the proposer in control, unless it is outranked. Returns whether that began a takeover. */
  claim(policy: Policy, action: CompiledAction, proposer: string, now: number): boolean {
    const { target } = action;
    if (this.above(policy, target, proposer, now)) return false;
    const holdMs = action.hold_ms ?? action.safe_action?.after_ms ?? 0;
    this.#claims.set(target, { proposer, until: now + holdMs });
    return this.takeOver(policy, target, proposer);
  }

  /** Returns whether it took over. It does if the policy lets this proposer, and nobody as high has done so. */
  takeOver(policy: Policy, target: string, proposer: string): boolean {
    if (policy.manifest.proposers[proposer]?.takeover !== 'until_resumed') return false;
    const current = this.takeovers.get(target);
    if (current !== undefined && priorityOf(policy, current) >= priorityOf(policy, proposer)) return false;
    this.takeovers.set(target, proposer);
    return true;
  }

  forgetClaims(): void {
    this.#claims.clear();
  }
}
