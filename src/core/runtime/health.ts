import type { Fault } from '../protocol/reasons.js';
import type { Watch } from './boundary-health.js';
import type { Holds } from './holds.js';
import type { Journal } from './journal.js';
import type { Stops } from './stops.js';

/** Records each change of a boundary's health, and stops its targets when it turns unhealthy (INV-PEB-6). */
export class Health {
  /** What was last recorded for each boundary. */
  readonly #announced = new Map<string, string>();

  constructor(
    private readonly journal: Journal,
    private readonly stops: Stops,
    private readonly holds: Holds,
  ) {}

  /** Why the boundary can authorize nothing right now. */
  check(watch: Watch): Fault | undefined {
    const fault = watch.look(this.holds.deviationOf(watch.peer.id));
    const { state } = watch.stamp;
    const key = fault ? `${fault.reason} ${fault.detail}` : state;
    if (this.#announced.get(watch.id) === key) return fault;
    this.#announced.set(watch.id, key);
    const [at, severity] = [this.journal.clock.now(), fault ? 'high' : 'info'] as const;
    this.journal.record({ type: 'boundary_health', at, boundary: watch.id, state, severity, ...watch.cause });
    if (fault)
      for (const kind of watch.monitor.boundary.action_kinds) this.stops.halt(kind, 'BOUNDARY_UNHEALTHY', fault);
    return fault;
  }

  /** Makes boundaries unhealthy until they attest again. */
  distrust(watches: Watch[], fault: Fault): void {
    for (const watch of watches) {
      watch.monitor.fail(fault);
      this.check(watch);
    }
  }
}
