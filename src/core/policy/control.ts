import type { CompiledAction, Policy } from './compile.js';

/** A proposer that a new bundle has dropped keeps its claim until that ends. */
export function priorityOf({ manifest }: Policy, proposer: string): number {
  return manifest.proposers[proposer]?.priority ?? Infinity;
}

/** Who is in control of each target. Any proposal claims control, whatever becomes of it, unless it is outranked. */
export class Control {
  /** By target, the proposer that keeps it until someone resumes. */
  readonly takeovers = new Map<string, string>();
  readonly #claims = new Map<string, { proposer: string; until: number }>();

  constructor(private readonly onTakeover: (target: string, proposer: string) => void = () => {}) {}

  /** Gives the proposer that outranks this one, or else puts this one in control. */
  claim(policy: Policy, action: CompiledAction, proposer: string, now: number): string | undefined {
    const { target } = action;
    const priority = priorityOf(policy, proposer);
    const claim = this.#claims.get(target);
    const holder = claim && now < claim.until ? claim.proposer : undefined;
    const above = [this.takeovers.get(target), holder].find((other) => other && priorityOf(policy, other) > priority);
    if (above) return above;

    this.#claims.set(target, { proposer, until: now + (action.hold_ms ?? action.safe_action?.after_ms ?? 0) });
    this.takeOver(policy, target, proposer);
    return undefined;
  }

  /** Has no effect unless the policy lets this proposer take over, and nobody as high has done so. */
  takeOver(policy: Policy, target: string, proposer: string): void {
    const latches = policy.manifest.proposers[proposer]?.takeover === 'until_resumed';
    const latched = this.takeovers.get(target);
    if (latches && (latched === undefined || priorityOf(policy, latched) < priorityOf(policy, proposer))) {
      this.takeovers.set(target, proposer);
      this.onTakeover(target, proposer);
    }
  }

  forgetClaims(): void {
    this.#claims.clear();
  }
}
