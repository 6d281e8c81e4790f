import { messageOf } from '../errors.js';
import { checkSuccession, openBundle } from '../manifest/bundle.js';
import type { Signed } from '../protocol/packet.js';
import type { Revocations } from '../protocol/revocations.js';
import type { Executors } from './executors.js';
import type { Outbox } from './outbox.js';
import type { AdapterParts } from './parts.js';
import type { BundlePreparer, PreparedBundle } from './prepare.js';

interface Dependencies {
  parts: AdapterParts;
  preparer: BundlePreparer;
  revocations: Revocations;
  executors: Executors;
  outbox: Outbox;
}

/** The bundle that an adapter works under, and the one that comes next. The runtime says when to switch. */
export class AdapterBundles {
  /** A verified bundle that the runtime is about to make live. */
  staged: PreparedBundle | undefined;
  #staging = false;
  /** The policy digest in the runtime's last sync. */
  #lastSynced: string | undefined;

  constructor(
    private readonly dependencies: Dependencies,
    public live: PreparedBundle,
  ) {
    dependencies.executors.configure(live);
  }

  /** Verifies and prepares a bundle that the runtime offers. Gives whether it was accepted. */
  async stage(signed: Signed): Promise<boolean> {
    const { parts, preparer, revocations } = this.dependencies;
    if (this.#staging || signed.body === this.staged?.bundle.signed.body) return false;
    this.#staging = true;
    try {
      const bundle = openBundle(signed, parts.operators(), revocations.keys);
      checkSuccession(this.live.bundle, bundle);
      this.staged = bundle.digest === this.live.bundle.digest ? undefined : await preparer.prepare(bundle);
      return true;
    } catch (error) {
      parts.report('bundle_refused', messageOf(error));
      return false;
    } finally {
      this.#staging = false;
    }
  }

  /** Follows the policy that a sync from the runtime names. */
  synced(policyDigest: string): void {
    const previous = this.#lastSynced;
    this.#lastSynced = policyDigest;
    // A sync can overtake an envelope under the old bundle. By the second sync, none is still on its way.
    if (policyDigest === this.staged?.bundle.digest && policyDigest === previous) this.activate(this.staged);
    else if (policyDigest === this.live.bundle.digest && previous === undefined) this.#store();
  }

  activate(next: PreparedBundle): void {
    const { parts, preparer, executors, outbox } = this.dependencies;
    executors.configure(next);
    outbox.signer = next.signer;
    this.live = next;
    this.staged = undefined;
    // A bundle that is being staged may use enactors that this one does not.
    if (!this.#staging) preparer.closeExcept(next).catch(parts.fail);
    this.#store();
    parts.report('bundle_activated', `version ${next.bundle.manifest.version}`);
  }

  close(): Promise<void> {
    return this.dependencies.preparer.closeExcept();
  }

  /** The next start begins from the last bundle that the runtime was seen to use. */
  #store(): void {
    this.dependencies.parts.ledger.database.set('bundle', this.live.bundle.signed);
  }
}
