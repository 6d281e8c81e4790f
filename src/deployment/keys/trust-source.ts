import { messageOf } from '../../core/errors.js';
import type { ListedKeys } from '../../core/protocol/key-window.js';
import type { TrustedKey } from '../../core/protocol/keyring.js';
import type { Report } from '../../os/reporter.js';
import { changeDetector, layout } from '../files.js';
import { readTrust } from './trust.js';

/** `listedKeys` is asked for each command, and looks at the file no more often than this. */
const CHECK_INTERVAL_MS = 50;
/** A read can fail while the file stays the same, as when the process is out of descriptors. */
const RETRY_MS = 1000;

export interface TrustSource {
  /** None while the file is unreadable. */
  operators(): TrustedKey[];
  /** As the file was last read, so that breaking it brings back no retired key. */
  listedKeys: ListedKeys;
}

/** For a running node: reads trust.yaml again when it changes. Throws if it is unreadable now. */
export function trustSource(dir: string, report: Report): TrustSource {
  const changed = changeDetector(layout.trust(dir));
  changed();
  let keys = readTrust(dir);
  let checkedAt = performance.now();
  let failedAt: number | undefined;

  const refresh = (): void => {
    checkedAt = performance.now();
    try {
      const retry = failedAt !== undefined && checkedAt - failedAt > RETRY_MS;
      if (!changed() && !retry) return;
      keys = readTrust(dir);
      failedAt = undefined;
    } catch (error) {
      failedAt = checkedAt;
      report('trust_unreadable', messageOf(error));
    }
  };

  return {
    operators() {
      refresh();
      return failedAt === undefined ? keys.filter(({ role }) => role === 'operator') : [];
    },
    listedKeys() {
      if (performance.now() - checkedAt > CHECK_INTERVAL_MS) refresh();
      return keys;
    },
  };
}
