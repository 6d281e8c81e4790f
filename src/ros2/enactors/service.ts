import { EnactmentFailure, type Enactor } from '../../core/adapter/enactor.js';
import type { Driver } from '../drivers/driver.js';

const DEFAULT_TIMEOUT_MS = 30_000;

/** A request cannot be taken back, so a stop does not cut the call short. */
export function serviceEnactor(driver: Driver, name: string, type: string): Enactor {
  const client = driver.client(name, type);
  return {
    async enact(request, { limits }) {
      if (!client.ready()) throw new EnactmentFailure('TARGET_UNAVAILABLE');
      return client.call(request, AbortSignal.timeout(limits.timeout_ms ?? DEFAULT_TIMEOUT_MS)).catch(() => {
        throw new EnactmentFailure('NO_RESPONSE', undefined, 'unknown');
      });
    },
    listeners: () => Number(client.ready()),
    close: () => client.close(),
  };
}
