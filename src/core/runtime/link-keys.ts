import type { Bundle } from '../manifest/bundle.js';
import { type ListedKeys, type ListedSigner, narrowed, windowProblem } from '../protocol/key-window.js';
import type { TrustedKey } from '../protocol/keyring.js';
import { boundaryFault, type Fault } from '../protocol/reasons.js';
import { keyId } from '../protocol/signing.js';

/** The keys that sign on one adapter's link under one bundle: the runtime's, and the adapter's. */
export class LinkKeys {
  readonly #adapterKeys: Map<string, TrustedKey>;

  constructor(
    adapter: string,
    private readonly bundle: Bundle,
    private readonly signer: ListedSigner,
    private readonly listed: ListedKeys = () => [],
  ) {
    const own = bundle.keys.filter(({ role, owner }) => role === 'adapter' && owner === adapter);
    this.#adapterKeys = new Map(own.map((key) => [keyId(key.public_key), key]));
  }

  /** Why no stop could be signed, or signed for, much longer. Without the adapter's `kid`, its newest key counts. */
  expiry(now: number, kid = ''): Fault | undefined {
    const skew = this.bundle.manifest.runtime.max_skew_ms;
    const adapterKey = this.#adapterKeys.get(kid) ?? [...this.#adapterKeys.values()].at(-1);
    const problem =
      windowProblem(this.signer.window(), now, skew) ??
      (adapterKey && windowProblem(narrowed(adapterKey, this.listed()), now, skew));
    return problem ? boundaryFault('expiring', problem) : undefined;
  }
}
