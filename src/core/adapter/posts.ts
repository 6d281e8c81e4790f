import { InterlockError } from '../errors.js';
import type { Bundle } from '../manifest/bundle.js';
import type { Boundary, Manifest } from '../manifest/schema.js';
import { type ListedKeys, withWindow } from '../protocol/key-window.js';
import type { Revocations } from '../protocol/revocations.js';
import type { Signer } from '../protocol/signing.js';
import type { Enactor } from './enactor.js';
import { type Terms, termsOf } from './terms.js';

/** A bundle that an adapter is ready to work under: its terms, its key, and an open enactor for each action kind. */
export interface Post extends Terms {
  signer: Required<Signer>;
  enactors: Map<string, Enactor>;
}

export interface Outfit {
  id: string;
  listedKeys?: ListedKeys;
  signerFor(bundle: Bundle): Signer;
  openEnactor(boundary: Boundary, manifest: Manifest): Enactor | Promise<Enactor>;
}

/** Opens posts. A target that two bundles declare alike keeps its enactor, so that a swap loses no command. */
export class Posts {
  readonly #open = new Map<string, Enactor>();

  constructor(
    private readonly outfit: Outfit,
    private readonly revocations: Revocations,
  ) {}

  async open(bundle: Bundle): Promise<Post> {
    const { id } = this.outfit;
    const terms = termsOf(id, bundle, this.revocations);
    if (terms.routes.size === 0) throw new InterlockError('usage', `the bundle gives adapter "${id}" no boundary`);
    const signer = withWindow(this.outfit.signerFor(bundle), bundle.keys, this.outfit.listedKeys);
    const post: Post = { ...terms, signer, enactors: new Map() };
    for (const { kind, boundary } of terms.routes.values()) {
      const key = JSON.stringify([bundle.manifest.namespace, boundary.target, boundary.protection]);
      const enactor = this.#open.get(key) ?? (await this.outfit.openEnactor(boundary, bundle.manifest));
      this.#open.set(key, enactor);
      post.enactors.set(kind, enactor);
    }
    return post;
  }

  /** Closes every enactor that `kept` does not use. */
  async closeExcept(kept?: Post): Promise<void> {
    const used = new Set(kept?.enactors.values());
    const unused = [...this.#open].filter(([, enactor]) => !used.has(enactor));
    for (const [key] of unused) this.#open.delete(key);
    await Promise.all(unused.map(([, enactor]) => enactor.close?.()));
  }
}
