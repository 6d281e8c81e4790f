import { type Review, review } from '../policy/review.js';
import type { Revocations } from '../protocol/revocations.js';
import type { Admission } from './admission.js';
import type { Journal } from './journal.js';
import type { Pipeline } from './pipeline.js';
import type { Regime } from './regime.js';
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

/** Holds all that is in effect to the live rules, on the state as it is now. */
export function reviewAll(context: ReviewContext, regime: Regime): void {
  for (const item of context.stops.running()) if (!item.cause) reviewOne(context, regime, item);
}

function reviewOne(context: ReviewContext, regime: Regime, item: InEffect): void {
  const { journal, admission, states, revocations, stops, pipeline } = context;
  const { policy } = regime;
  const { action, proposer } = item.basis.question;
  const left = item.since + (action.safe_action?.after_ms ?? Infinity) - journal.clock.elapsed();
  // The adapter counts from when the command reached it, which may have taken its whole lifetime.
  if (left < -action.ttl_ms) return stops.lapsed(item);
  // A revision has set the adapter's watchdog anew, but earns the proposer no more time.
  const revised = !item.basis.approved && item.envelope.request_id !== item.envelope.decision_id;
  if (revised && left <= 0) return stops.end(item, 'TIMEOUT', { reason: 'proposal: timeout', detail: '' });

  const voided = revocations.voids(item.envelope, policy.manifest.runtime.max_skew_ms);
  if (voided) return stops.end(item, voided, { reason: `revocation: ${voided.toLowerCase()}`, detail: '' });

  const readings = states.read(policy.actions.get(action.kind)?.reads ?? []);
  let found!: Review;
  const overdrawn = admission.metered(proposer, () => {
    found = review(policy, item.basis, readings);
  });
  if (found.result === 'denied') return stops.end(item, 'DENIED', found.fault);
  if (overdrawn) {
    return stops.end(item, 'DENIED', { reason: 'proposal: rate_limited', detail: 'it costs too much to judge again' });
  }
  if (found.result === 'stands') {
    item.basis = found.basis;
    return;
  }
  const revisable = action.safe_action && action.definition.setpoint && !item.basis.approved && left > LAST_MOMENT_MS;
  if (!revisable || !pipeline.revise(regime, item, found, readings)) stops.end(item, 'DENIED', found.fault);
}
