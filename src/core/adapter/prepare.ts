import { InterlockError } from '../errors.js';
import type { Bundle } from '../manifest/bundle.js';
import type { ListedSigner } from '../protocol/key-window.js';
import { withWindow } from '../protocol/key-window.js';
import type { Revocations } from '../protocol/revocations.js';
import { type AdapterConfig, adapterConfig } from './config.js';
import type { Enactor } from './enactor.js';
import type { AdapterParts } from './parts.js';

/** A bundle that an adapter is ready to work under: it has its key, and an open enactor for each action kind. */
export interface PreparedBundle extends AdapterConfig {
  signer: ListedSigner;
  enactors: Map<string, Enactor>;
}

/** Opens what bundles need. A target that two bundles declare alike keeps its enactor, so a swap loses no command. */
export class BundlePreparer {
  readonly #enactors = new Map<string, Enactor>();

  constructor(
    private readonly parts: AdapterParts,
    private readonly revocations: Revocations,
  ) {}

  async prepare(bundle: Bundle): Promise<PreparedBundle> {
    const { parts } = this;
    const config = adapterConfig(parts.id, bundle, this.revocations);
    if (config.actions.size === 0) {
      throw new InterlockError('usage', `the bundle gives adapter "${parts.id}" no boundary`);
    }
    const signer = withWindow(parts.signerFor(bundle), bundle.keys, parts.listedKeys);
    const enactors = new Map<string, Enactor>();
    for (const { kind, boundary } of config.actions.values()) {
      const key = JSON.stringify([bundle.manifest.namespace, boundary.target, boundary.protection]);
      const enactor = this.#enactors.get(key) ?? (await parts.openEnactor(boundary, bundle.manifest));
      this.#enactors.set(key, enactor);
      enactors.set(kind, enactor);
    }
    return { ...config, signer, enactors };
  }

  /** Closes every enactor that `kept` does not use. */
  async closeExcept(kept?: PreparedBundle): Promise<void> {
    const used = new Set(kept?.enactors.values());
    const unused = [...this.#enactors].filter(([, enactor]) => !used.has(enactor));
    for (const [key] of unused) this.#enactors.delete(key);
    await Promise.all(unused.map(([, enactor]) => enactor.close?.()));
  }
}
