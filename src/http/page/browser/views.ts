import type { BoundaryReport } from '../../../core/runtime/boundary-health.js';
import { element, table, timeOfDay } from './dom.js';
import type { History } from './history.js';

const faint = (text: string): HTMLElement => element('p', 'faint', text);

/** Those that need attention come first. */
export function boundariesView(boundaries: BoundaryReport[], now: number): Node[] {
  return boundaries
    .toSorted((one, other) => Number(one.healthy) - Number(other.healthy))
    .flatMap(({ id, state, target, adapter, provider, attested_at, reason, detail, held, waivers }) => {
      const age = (Math.max(0, now - attested_at) / 1000).toFixed(1);
      const proof = `${provider}, ${attested_at ? `attested ${age} s ago` : 'never attested'}`;
      const title = [element('span', `badge ${state}`, state), element('b', '', id)];
      const notes = [
        ...(reason ? [element('p', `detail ${state}`, `${reason}: ${detail}`)] : []),
        ...(held ? [element('p', 'detail held', `Held: ${held}`)] : []),
        ...waivers.map(({ code, subject, reason }) =>
          element('p', 'waiver', `Waived ${code}${subject ? ` for ${subject}` : ''}: ${reason}`),
        ),
      ];
      return [
        element('p', '', ...title, element('span', 'faint', ` · ${target} through ${adapter} · ${proof}`)),
        ...(notes.length > 0 ? [element('div', 'notes', ...notes)] : []),
      ];
    });
}

export function denialsView({ denials }: History): Node {
  if (denials.length === 0) return faint('None.');
  const rows = denials.toReversed().map(({ at, proposer, action, reason, rule, detail, count }) => {
    const why = [element('span', 'denied', reason), rule && ` (rule ${rule})`, faint(detail ?? '')];
    return [timeOfDay(at), [proposer, faint(action)], why, `${count}`];
  });
  return table(['Last', 'Proposer', 'Reason', 'Count'], rows);
}

/** A failure stays in view while later receipts come and go. */
export function receiptsView({ totals, failures, latest, deviations }: History): Node[] {
  const rows = [...latest, ...failures].toReversed().map(({ at, action, status, reason, failure }) => {
    const result = failure
      ? element('p', 'failed', `✕ failed: ${failure}`)
      : element('span', 'verified', status === 'refused' ? '✓ signature' : '✓ signature, digests');
    return [
      `${timeOfDay(at)}.${`${at % 1000}`.padStart(3, '0')}`,
      action ?? '',
      [status, reason === 'AUTHORIZED' ? '' : faint(reason)],
      result,
    ];
  });
  return [
    element(
      'p',
      totals.failed ? 'alarm' : 'faint',
      `Checked ${totals.checked} of ${totals.seen} seen; ${totals.failed} failed.`,
    ),
    ...deviations.map(({ at, adapter, reason, detail, count }) =>
      element('p', 'failed', `${timeOfDay(at)} The runtime reports ${reason} from ${adapter} (${count}): ${detail}`),
    ),
    ...(rows.length > 0 ? [table(['Time', 'Action', 'Status', 'Check'], rows)] : []),
  ];
}
