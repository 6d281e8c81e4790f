import { attempt, messageOf } from '../core/errors.js';
import type { Runtime } from '../core/runtime/runtime.js';
import { BUILD_AND_ACTIVATE } from '../deployment/bundles/read.js';
import { peekAt } from '../deployment/bundles/revisions.js';
import { changeDetector, layout, readSigned } from '../deployment/files.js';
import type { Report } from '../os/reporter.js';

/** Keeps the runtime on the folder's active bundle, or on the last good one while that is refused. */
export class BundleFollower {
  readonly #file: string;
  readonly #bundleChanged: () => boolean;
  readonly #trustChanged: () => boolean;
  #endpointsSettled = true;
  #busy = false;

  /** `settleEndpoints` leaves open what the live bundle needs, and says whether all of that did open. */
  constructor(
    dir: string,
    private readonly runtime: Runtime,
    private readonly settleEndpoints: () => Promise<boolean>,
    private readonly report: Report,
  ) {
    this.#file = layout.bundle(dir, 'active');
    this.#bundleChanged = changeDetector(this.#file);
    this.#trustChanged = changeDetector(layout.trust(dir));
  }

  /** Rejects unless a bundle goes live. */
  start(): Promise<void> {
    // From here on, each detector tells only of changes.
    this.#bundleChanged();
    this.#trustChanged();
    return this.#activate();
  }

  /** Takes up a changed bundle, or tries again to open an endpoint that failed. The runtime must end if it rejects. */
  async poll(): Promise<void> {
    if (this.#busy) return;
    this.#busy = true;
    if (this.#bundleChanged() || this.#isWorthRetrying()) await this.#activate();
    else if (!this.#endpointsSettled) this.#endpointsSettled = await this.settleEndpoints();
    this.#busy = false;
  }

  /** A bundle may have been refused only because trust.yaml was unreadable, or did not list its signer yet. */
  #isWorthRetrying(): boolean {
    return this.#trustChanged() && peekAt(this.#file)?.digest !== this.runtime.bundle?.digest;
  }

  async #activate(): Promise<void> {
    try {
      await this.runtime.activate(readSigned(this.#file, `Run ${BUILD_AND_ACTIVATE}`));
    } catch (error) {
      await this.#keepLastGood(error);
    }
    this.#endpointsSettled = await this.settleEndpoints();
  }

  /** A runtime that is starting goes back to the bundle that it last ran, unless that is the one which was refused. */
  async #keepLastGood(refusal: unknown): Promise<void> {
    const notice = `${messageOf(refusal)}\nThe last good bundle stays live.`;
    if (this.runtime.bundle) {
      this.report('bundle_refused', notice);
      return;
    }
    const lastGood = this.runtime.lastGood();
    if (!lastGood || lastGood.body === attempt(() => readSigned(this.#file).body)) throw refusal;
    this.report('bundle_refused', notice);
    await this.runtime.activate(lastGood);
  }
}
