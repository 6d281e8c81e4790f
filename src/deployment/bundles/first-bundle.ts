import { InterlockError } from '../../core/errors.js';
import { type Bundle, maySucceed, storedBundle } from '../../core/manifest/bundle.js';
import { adapterIds } from '../../core/manifest/parties.js';
import type { Signed } from '../../core/protocol/packet.js';
import { readBundle } from './read.js';

/**
 * The bundle that an adapter starts with: the last one that the runtime confirmed, unless the folder has a later one
 * that changes how the adapter reaches the runtime.
 */
export function firstBundle(dir: string, id: string, confirmed: Signed | undefined): Bundle {
  const last = confirmed && storedBundle(confirmed);
  let active: Bundle;
  try {
    active = readBundle(dir);
  } catch (error) {
    if (last) return last;
    throw error;
  }
  if (last && linkSettingsOf(active, id) === linkSettingsOf(last, id)) return last;
  if (last && !maySucceed(last, active)) return last;
  const ids = adapterIds(active.manifest);
  if (!ids.includes(id)) {
    throw new InterlockError('usage', `the active bundle has no adapter "${id}"; it has ${ids.join(', ')}`);
  }
  return active;
}

/** What an adapter needs in order to hear the runtime at all. */
function linkSettingsOf({ manifest, keys }: Bundle, id: string): string {
  const { adapter, target, protection } = manifest.execution_boundaries.find(({ adapter }) => adapter.id === id) ?? {};
  const { keystore, domain } = protection?.configuration ?? {};
  const own = keys.filter(({ owner }) => owner === id);
  return JSON.stringify([manifest.namespace, adapter?.identity, target?.kind, target?.resource, keystore, domain, own]);
}
