import { type Review, review } from '../policy/review.js';
import type { Fault } from '../protocol/reasons.js';
import type { Revocations } from '../protocol/revocations.js';
import type { Regime } from './active-bundle.js';
import type { Admission } from './admission.js';
import type { Journal } from './journal.js';
import type { Pipeline } from './pipeline.js';
import type { States } from './states.js';
import type { InEffect, Stops } from './stops.js';

/** A command this near its end is stopped and not revised: the revision could arrive after the watchdog's stop. */
const LAST_MOMENT_MS = 50;

export interface ReviewContext {
  journal: Journal;
  admission: Admission;
  states: States;
  revocations: Revocations;
  stops: Stops;
  pipeline: Pipeline;
}

type Stop = { cause: string; fault: Fault };

/** Holds all that is in effect to the live rules, on the state as it is now. */
export function reviewAll(context: ReviewContext, regime: Regime): void {
  const { stops, journal } = context;
  for (const item of stops.running()) {
    const { safe_action, ttl_ms } = item.basis.question.action;
    const left = item.since + (safe_action?.after_ms ?? Infinity) - journal.clock.elapsed();
    // The adapter counts from when the command reached it, which may have taken its whole lifetime.
    const lapsed = left < -ttl_ms;
    const stop = checkTime(item, left) ?? checkStanding(context, regime, item);
    const due = stop ?? (lapsed ? undefined : checkRules(context, regime, item, left));
    if (due) stops.end(item, due.cause, due.fault);
    else if (lapsed) stops.lapsed(item);
  }
}

/** A revision has set the adapter's watchdog anew, but earns the proposer no more time. */
function checkTime({ revised }: InEffect, left: number): Stop | undefined {
  return revised && left <= 0 ? { cause: 'TIMEOUT', fault: { reason: 'proposal: timeout', detail: '' } } : undefined;
}

function checkStanding({ revocations }: ReviewContext, { bundle }: Regime, { envelope }: InEffect): Stop | undefined {
  const cause = revocations.voids(envelope, bundle.manifest.runtime.max_skew_ms);
  return cause && { cause, fault: { reason: `revocation: ${cause.toLowerCase()}`, detail: '' } };
}

function checkRules(context: ReviewContext, regime: Regime, item: InEffect, left: number): Stop | undefined {
  const { admission, states, pipeline } = context;
  const { action, proposer } = item.basis.question;
  const readings = states.read(regime.policy.actions.get(action.kind)?.reads ?? []);
  let found!: Review;
  const overdrawn = admission.metered(proposer, () => {
    found = review(regime.policy, item.basis, readings);
  });
  if (found.result === 'denied') return { cause: 'DENIED', fault: found.fault };
  if (overdrawn) {
    return { cause: 'DENIED', fault: { reason: 'proposal: rate_limited', detail: 'it costs too much to judge again' } };
  }
  if (found.result === 'stands') {
    item.basis = found.basis;
    return undefined;
  }
  const revisable = action.safe_action && action.definition.setpoint && !item.basis.approved && left > LAST_MOMENT_MS;
  if (revisable && pipeline.revise(regime, item, found, readings)) return undefined;
  return { cause: 'DENIED', fault: found.fault };
}
