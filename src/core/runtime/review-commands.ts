// A command stays in effect only while it could still be authorized. The runtime reviews each one at every tick.
import { stepsTaken } from '../policy/meter.js';
import { mayRevise, reviewAction } from '../policy/review.js';
import type { ActiveBundle } from './active-bundle.js';
import type { Authorizer, RuntimeState } from './authorizer.js';
import { revocationFault } from './decide.js';
import type { IssuedCommand } from './targets.js';

export function reviewCommands(active: ActiveBundle, state: RuntimeState, authorizer: Authorizer): void {
  const { clock, revocations, targets } = state;
  for (const command of targets.running()) {
    const { safe_action, ttl_ms } = command.basis.input.action;
    const leftMs = command.since + (safe_action?.after_ms ?? Infinity) - clock.elapsed();
    const revoked = revocations.voids(command.envelope, active.bundle.manifest.runtime.max_skew_ms);

    if (command.revised && leftMs <= 0) {
      // The revision has reset the adapter's watchdog, but it earns the proposer no more time.
      targets.stop(command, 'TIMEOUT', { reason: 'proposal: timeout', detail: '' });
    } else if (revoked) {
      targets.stop(command, revoked, revocationFault(revoked));
    } else if (leftMs < -ttl_ms) {
      // The watchdog counts from when the command reached the adapter, which may have taken its whole lifetime.
      targets.timedOut(command);
    } else {
      applyRules(active, state, authorizer, command, leftMs);
    }
  }
}

/** Runs the active rules on the state as it is now, and then confirms the command, revises it or stops it. */
function applyRules(
  active: ActiveBundle,
  { rateLimits, states, targets }: RuntimeState,
  authorizer: Authorizer,
  command: IssuedCommand,
  leftMs: number,
): void {
  const { action, proposer } = command.basis.input;
  const readings = states.read(active.policy.actions.get(action.kind)?.reads ?? []);
  const stepsBefore = stepsTaken();
  const found = reviewAction(active.policy, command.basis, readings);
  const overRate = rateLimits.chargeSteps(proposer, stepsTaken() - stepsBefore);

  if (found.result === 'denied') {
    targets.stop(command, 'DENIED', found.fault);
  } else if (overRate) {
    targets.stop(command, 'DENIED', { reason: 'proposal: rate_limited', detail: 'it costs too much to judge again' });
  } else if (found.result === 'stands') {
    targets.confirmed(command, found.basis);
  } else {
    const revised =
      mayRevise(command.basis, leftMs) && authorizer.revise(active, command, found.ruling, found.basis, readings);
    if (!revised) targets.stop(command, 'DENIED', found.fault);
  }
}
