import { setMaxListeners } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { InterlockError, messageOf } from '../core/errors.js';
import type { Kubeconfig, ServerAccess } from './kubeconfig.js';
import type { Reference } from './references.js';

const PAGE_SIZE = 250;
const MAX_RESPONSE_MB = 16;
const MAX_OBJECTS = 100_000;

const WHOLE = 'application/json';
// These ask for metadata alone, which keeps a Secret's data and a Node's status off the wire.
const METADATA = `application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,${WHOLE}`;
const METADATA_LIST = `application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,${WHOLE}`;

export interface Metadata {
  name: string;
  namespace?: string;
  uid: string;
  labels?: Record<string, string>;
  ownerReferences?: (Reference & { uid: string })[];
}

type Page<T> = { kind?: string; items?: T[] | null; metadata?: { continue?: string } } | null;

/** The API server answered, and not with a success. */
export class ApiRefusal extends InterlockError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super('unreadable', message);
  }
}

/** One piece of work with an API server, under one deadline. The official client costs 80 MB to import. */
export class Api {
  private constructor(
    private readonly access: ServerAccess,
    private readonly agent: Agent,
    private readonly signal: AbortSignal,
  ) {}

  /** Runs `work`, and ends its connections afterwards. Rejects after `timeoutMs`, or once `cancel` is aborted. */
  static async session<T>(
    kubeconfig: Kubeconfig,
    { timeoutMs, cancel }: { timeoutMs: number; cancel: AbortSignal },
    work: (api: Api) => Promise<T>,
  ): Promise<T> {
    cancel.throwIfAborted();
    const over = new AbortController();
    setMaxListeners(0, over.signal, cancel);
    const timer = setTimeout(() => over.abort(new Error(`no answer within timeout_ms (${timeoutMs})`)), timeoutMs);
    cancel.addEventListener('abort', () => over.abort(cancel.reason), { signal: over.signal });
    let agent: Agent | undefined;
    try {
      const access = await kubeconfig.access(over.signal);
      agent = new Agent({ ...access.tls, rejectUnauthorized: true, keepAlive: true, maxSockets: 2 });
      return await work(new Api(access, agent, over.signal));
    } finally {
      clearTimeout(timer);
      over.abort();
      agent?.destroy();
    }
  }

  async call<T>(method: 'GET' | 'POST' | 'PATCH', path: string, body?: object, accept = WHOLE): Promise<T> {
    const place = `${method} ${this.access.server}${path.split('?')[0]}`;
    let status: number;
    let text: string;
    try {
      const response = await this.#send(method, path, accept, body);
      status = response.statusCode ?? 0;
      text = await readBounded(response);
      if (status >= 200 && status < 300) return JSON.parse(text);
    } catch (cause) {
      throw new InterlockError('unreadable', `${place}: ${messageOf(this.signal.reason ?? cause)}`, { cause });
    }
    throw new ApiRefusal(status, `${place}: HTTP ${status}${explanation(text)}`);
  }

  /** One object, or nothing if the server says that it does not exist. */
  async find<T>(path: string, accept = WHOLE): Promise<T | null | undefined> {
    try {
      return await this.call<T | null>('GET', path, undefined, accept);
    } catch (error) {
      if (error instanceof ApiRefusal && error.status === 404) return undefined;
      throw error;
    }
  }

  async findMetadata(path: string): Promise<Metadata | undefined> {
    const object = await this.find<{ metadata?: Metadata }>(path, METADATA);
    if (object === undefined) return undefined;
    if (object?.metadata?.uid) return essentials(object.metadata);
    throw new InterlockError('unreadable', `GET ${this.access.server}${path}: the answer is not an object`);
  }

  listMetadata(path: string): Promise<Metadata[]> {
    return this.list(path, (item: { metadata: Metadata }) => essentials(item.metadata), METADATA_LIST);
  }

  /** Every object of a collection, a page at a time. Only what `keep` returns stays in memory. */
  async list<T, Kept>(path: string, keep: (item: T) => Kept, accept = WHOLE): Promise<Kept[]> {
    const kept: Kept[] = [];
    let next = '';
    do {
      const query = new URLSearchParams({ limit: `${PAGE_SIZE}`, continue: next });
      const page = await this.call<Page<T>>('GET', `${path}?${query}`, undefined, accept);
      const place = `GET ${this.access.server}${path}`;
      // An empty list of metadata has `items: null`.
      const items = page?.kind === 'PartialObjectMetadataList' && page.items === null ? [] : page?.items;
      if (!Array.isArray(items)) throw new InterlockError('unreadable', `${place}: the answer is not a list`);
      for (const item of items) kept.push(keep(item));
      if (kept.length > MAX_OBJECTS) throw new InterlockError('unreadable', `${place}: over ${MAX_OBJECTS} objects`);
      next = page?.metadata?.continue ?? '';
    } while (next);
    return kept;
  }

  #send(method: string, path: string, accept: string, body?: object): Promise<IncomingMessage> {
    const { server, token } = this.access;
    const headers = {
      accept,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      'user-agent': 'interlock',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted();
      request(server + path, { method, headers, agent: this.agent, signal: this.signal }, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body));
    });
  }
}

/** Leaves out annotations and managed fields, which are most of an object's metadata. */
function essentials({ name, namespace, uid, labels, ownerReferences }: Metadata): Metadata {
  return { name, namespace, uid, labels, ownerReferences };
}

async function readBounded(response: IncomingMessage): Promise<string> {
  let text = '';
  for await (const chunk of response.setEncoding('utf8')) {
    text += chunk;
    if (text.length > MAX_RESPONSE_MB * 2 ** 20) throw new Error(`the answer is over ${MAX_RESPONSE_MB} MB`);
  }
  return text;
}

function explanation(status: string): string {
  try {
    return `: ${JSON.parse(status).message.slice(0, 500)}`;
  } catch {
    return '';
  }
}
