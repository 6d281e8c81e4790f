import { resolve } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import { attempt, InterlockError, messageOf } from '../../../core/errors.js';
import { CYCLONE_INTERNAL } from '../cyclone-settings.js';
import type { Endpoint, NodeOptions } from '../driver.js';
import { fastDdsSettings } from '../fast-dds.js';
import { type Handle, isCyclone, rcl } from './addon.js';
import { type ReadCheck, readCheckOf } from './read-check.js';

/** Other middleware, such as Zenoh, accepts ROS 2's security settings and does not apply the permissions. */
const PROVEN_RMW = /^rmw_(cyclonedds|fastrtps|fastrtps_dynamic)_cpp$/;
const LISTS = ['_subscriptions', '_clients', '_services', '_actionClients', '_actionServers', '_guards'] as const;
const IDLE_MS = 1000;
/** CYCLONEDDS_URI overrides these. A killed node leaves the graph soon. */
const CYCLONE_DEFAULTS = [
  '<Discovery><LeaseDuration>4s</LeaseDuration><SPDPInterval>1s</SPDPInterval></Discovery>',
  `<Internal>${CYCLONE_INTERNAL}</Internal>`,
].join('');

function checkMiddleware(): void {
  const rmw = rcl().getRMWImplementationIdentifier();
  if (PROVEN_RMW.test(rmw)) return;
  const fix = 'Set RMW_IMPLEMENTATION to rmw_cyclonedds_cpp or rmw_fastrtps_cpp.';
  throw new InterlockError('refused', `${rmw} is not known to enforce the keystore's permissions. ${fix}`);
}

/** rcl takes its security settings from the environment alone, and reads them once. */
function createSecured(context: Handle, { name, namespace, domain, security }: NodeOptions): Handle {
  if (!isMainThread)
    throw new InterlockError('usage', "a worker thread cannot set rcl's environment. Use the main one.");
  const settings = Object.entries({
    ROS_SECURITY_ENABLE: 'true',
    ROS_SECURITY_STRATEGY: 'Enforce',
    ROS_SECURITY_KEYSTORE: resolve(security.keystore),
    ROS_SECURITY_ENCLAVE_OVERRIDE: security.enclave,
    CYCLONEDDS_URI: `<CycloneDDS><Domain>${CYCLONE_DEFAULTS}</Domain></CycloneDDS>,${process.env.CYCLONEDDS_URI ?? ''}`,
    ...(isCyclone() ? {} : fastDdsSettings(process.env)),
  }).map(([key, value]) => ({ key, value, before: process.env[key] }));
  const quiet = ['--disable-rosout-logs', '--disable-external-lib-logs', '--log-level', 'warn'];
  try {
    for (const { key, value } of settings) process.env[key] = value;
    rcl().init(context, ['--ros-args', '--enclave', security.enclave, ...quiet], BigInt(domain));
    return rcl().createNode(name, namespace, context, [], false);
  } finally {
    for (const { key, before } of settings) {
      if (before === undefined) delete process.env[key];
      else process.env[key] = before;
    }
  }
}

/** Holding them also keeps the garbage collector from freeing what rcl's threads still use. */
const openNodes = new Set<RclNode>();

function checkAlone({ domain, security }: NodeOptions): void {
  const folderOf = ({ keystore, enclave }: NodeOptions['security']) => resolve(keystore, `enclaves${enclave}`);
  for (const { options: other } of openNodes) {
    if (other.domain !== domain || folderOf(other.security) === folderOf(security)) continue;
    const why = `would get the permissions of ${other.security.enclave}, which this process has opened`;
    throw new InterlockError('usage', `${security.enclave} ${why}. Run it in a process of its own.`);
  }
}

/** A secured rcl node with a context of its own, and the thread that waits for its messages. */
export class RclNode {
  readonly handle: Handle;
  /** To call before each subscription. Documents that only DDS can read are left to it, so that a stop still goes out. */
  readonly checkRead: ReadCheck | undefined;
  readonly #context = rcl().createContext();
  readonly #guard: Handle;
  readonly #waiting = new Map<Handle, () => void>();
  readonly #endpoints = new Set<Endpoint>();
  /** The waiting thread may still name a closed handle in its next report, so that must outlive it. */
  #closedHandles: Handle[] = [];
  readonly #executor = Object.assign(
    new (rcl().ShadowNode)(),
    { _timers: [], _events: [], execute: (ready: Handle[]) => this.#execute(ready) },
    Object.fromEntries(LISTS.map((list) => [list, []])) as unknown as Record<
      (typeof LISTS)[number],
      { _handle: Handle }[]
    >,
  );

  constructor(readonly options: NodeOptions) {
    checkMiddleware();
    checkAlone(options);
    try {
      this.handle = createSecured(this.#context, options);
    } catch (cause) {
      this.#context.release();
      const { keystore, enclave } = options.security;
      const what = `cannot join domain ${options.domain} as ${enclave} of ${keystore}`;
      throw new InterlockError('refused', `${what}: ${messageOf(cause)}`, { cause });
    }
    openNodes.add(this);
    this.checkRead = isCyclone() ? undefined : attempt(() => readCheckOf(options));
    this.#guard = rcl().createGuardCondition(this.#context);
    this.#executor._guards.push({ _handle: this.#guard });
    this.#executor.start(this.#context, IDLE_MS);
  }

  /** Makes an rcl entity. rcl does not say why it could not, and a missing grant is the usual cause. */
  create<Entity>(what: string, make: (node: Handle) => Entity): Entity {
    try {
      if (!openNodes.has(this)) throw new Error('the node is closed');
      return make(this.handle);
    } catch (cause) {
      const fix = `Check that the permissions of ${this.options.security.enclave} allow it.`;
      throw new InterlockError('refused', `cannot ${what}: ${messageOf(cause)}. ${fix}`, { cause });
    }
  }

  /** An endpoint that closes once. Those still open close with the node, latest first. */
  endpoint(close: () => void): Endpoint & { readonly open: boolean } {
    const endpoint = {
      open: true,
      close: () => {
        if (!this.#endpoints.delete(endpoint)) return;
        endpoint.open = false;
        close();
      },
    };
    this.#endpoints.add(endpoint);
    return endpoint;
  }

  /** Calls `ready` whenever the entity has something to take. Closing releases the entity. */
  watch(list: (typeof LISTS)[number], handle: Handle, ready: () => void, closed?: () => void) {
    const entry = { _handle: handle };
    const entries = this.#executor[list];
    entries.push(entry);
    this.#waiting.set(handle, ready);
    this.#synchronize();
    return this.endpoint(() => {
      entries.splice(entries.indexOf(entry), 1);
      this.#waiting.delete(handle);
      this.#synchronize();
      this.#closedHandles.push(handle);
      handle.release();
      closed?.();
    });
  }

  close(): void {
    for (const endpoint of [...this.#endpoints].reverse()) endpoint.close();
    openNodes.delete(this);
    rcl().triggerGuardCondition(this.#guard);
    this.#executor.stop();
    this.#guard.release();
    this.handle.release();
    this.#context.release();
  }

  /** The thread holds a lock on the lists while it waits, so it is woken first. */
  #synchronize(): void {
    rcl().triggerGuardCondition(this.#guard);
    this.#executor.syncHandles();
  }

  #execute(ready: Handle[]): void {
    if (this.#closedHandles.length > 0) this.#closedHandles = [];
    try {
      for (const handle of ready) this.#waiting.get(handle)?.();
    } catch (error) {
      // The binding would swallow it.
      setImmediate(() => {
        throw error;
      });
    }
  }
}
