import { Presence } from '../protocol/presence.js';
import type { Executors } from './executors.js';
import type { AdapterParts } from './parts.js';

/** Follows the runtime by its syncs and envelopes, and stops the targets when another runtime takes its place. */
export class RuntimePresence extends Presence {
  constructor(
    private readonly parts: AdapterParts,
    private readonly executors: Executors,
  ) {
    super(parts.clock);
  }

  heardFrom(instance: string): void {
    const isFirst = this.current === undefined;
    const changed = this.heard(instance);
    if (isFirst || !changed) return;
    const cause = this.contested ? 'DUPLICATE_RUNTIME' : 'RUNTIME_CHANGED';
    this.executors.stop(cause);
    this.parts.report('runtime_changed', cause);
  }
}
