import { InterlockError } from '../core/errors.js';
import { type Api, ApiRefusal, type Metadata } from './api.js';
import { locate, type Reference, sameKind } from './references.js';

/** An object whose deletion makes a controller delete the target, its namespace or a node. */
export interface Owner {
  /** Such as `ConfigMap fleet/release`. */
  id: string;
  /** The id of what it owns directly. */
  owns: string;
  group: string;
  kind: string;
  resource: string;
  /** Those that can be written, such as `jobs/status`. */
  subresources: string[];
  namespace?: string;
  name: string;
}

export interface Ownership {
  owners: Owner[];
  /** The owners that could not be followed. Anyone may be able to delete the target through one of these. */
  unverified: { id: string; owns: string; reason: string }[];
}

export interface Dependent {
  kind: string;
  metadata: Metadata;
}

type Resource = { name: string; kind: string; namespaced: boolean; verbs: string[] };

const MAX_OWNERS = 10_000;
const DEFINITION = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };

const idOf = (kind: string, { namespace, name }: { namespace?: string; name: string }): string =>
  namespace ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;

/** Follows owner references upwards from some objects, as the garbage collector resolves them. */
export async function readOwners(api: Api, roots: Dependent[]): Promise<Ownership> {
  const search = new OwnerSearch(api, roots);
  await search.run();
  return { owners: [...search.owners.values()], unverified: search.unverified };
}

class OwnerSearch {
  readonly owners = new Map<string, Owner>();
  readonly unverified: Ownership['unverified'] = [];
  readonly #dependents: Dependent[];
  /** What the server has at each API path. */
  readonly #served = new Map<string, Resource[]>();
  /** The metadata at each object path. Nothing, where there is no such object. */
  readonly #objects = new Map<string, Metadata | undefined>();

  constructor(
    private readonly api: Api,
    roots: Dependent[],
  ) {
    this.#dependents = [...roots];
  }

  async run(): Promise<void> {
    // Each new owner joins the end of this iteration.
    for (const dependent of this.#dependents) {
      for (const reference of dependent.metadata.ownerReferences ?? []) {
        const reason = await this.#follow(reference, dependent).catch(forbidden);
        const owns = idOf(dependent.kind, dependent.metadata);
        if (reason) this.unverified.push({ id: `${reference.kind} ${reference.name}`, owns, reason });
      }
    }
  }

  /** Records an owner, or says why it cannot. */
  async #follow(reference: Reference & { uid: string }, dependent: Dependent): Promise<string | undefined> {
    const found = await this.#find(reference, dependent);
    if (!found) return `the API server has no such object in ${reference.apiVersion}`;
    if (found.metadata.uid !== reference.uid) return 'the object of that name has another uid';
    this.#record(found.owner, found.metadata);

    // Deleting a CustomResourceDefinition deletes all of its objects. Its group always has a dot.
    const { group, resource, kind } = found.owner;
    if (!group.includes('.')) return undefined;
    const defined = { kind, metadata: found.metadata };
    const definition = await this.#find({ ...DEFINITION, name: `${resource}.${group}` }, defined);
    if (definition) this.#record(definition.owner, definition.metadata);
    return undefined;
  }

  #record(owner: Owner, metadata: Metadata): void {
    if (this.owners.has(metadata.uid)) return;
    if (this.owners.size >= MAX_OWNERS) {
      throw new InterlockError('unreadable', `the target, its namespace and the nodes have over ${MAX_OWNERS} owners`);
    }
    this.owners.set(metadata.uid, owner);
    this.#dependents.push({ kind: owner.kind, metadata });
  }

  async #find(
    { apiVersion = '', kind, name }: Reference,
    dependent: Dependent,
  ): Promise<{ owner: Owner; metadata: Metadata } | undefined> {
    const { group, path } = locate(apiVersion);
    const served = await this.#resourcesAt(path);
    const resource = served.find((each) => !each.name.includes('/') && sameKind(each.kind, kind));
    if (!resource) return undefined;

    // An owner is either cluster-scoped, or in the namespace of what it owns.
    const namespace = resource.namespaced ? dependent.metadata.namespace : undefined;
    if (resource.namespaced && !namespace) return undefined;
    const collection = namespace ? `${path}/namespaces/${namespace}/${resource.name}` : `${path}/${resource.name}`;
    const metadata = await this.#metadataAt(`${collection}/${encodeURIComponent(name)}`);
    if (!metadata) return undefined;

    const subresources = served
      .filter((each) => each.name.startsWith(`${resource.name}/`))
      .filter(({ verbs }) => verbs.includes('update') || verbs.includes('patch'))
      .map((each) => each.name);
    const owner: Owner = {
      id: idOf(resource.kind, { namespace, name }),
      owns: idOf(dependent.kind, dependent.metadata),
      group,
      kind: resource.kind,
      resource: resource.name,
      subresources,
      namespace,
      name,
    };
    return { owner, metadata };
  }

  async #resourcesAt(path: string): Promise<Resource[]> {
    const resources =
      this.#served.get(path) ?? (await this.api.find<{ resources?: Resource[] }>(path))?.resources ?? [];
    this.#served.set(path, resources);
    return resources;
  }

  async #metadataAt(path: string): Promise<Metadata | undefined> {
    if (!this.#objects.has(path)) this.#objects.set(path, await this.api.findMetadata(path));
    return this.#objects.get(path);
  }
}

function forbidden(error: unknown): string {
  if (error instanceof ApiRefusal && error.status === 403) return error.message;
  throw error;
}
