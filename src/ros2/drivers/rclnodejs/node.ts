import { resolve } from 'node:path';
import { InterlockError, messageOf } from '../../../core/errors.js';
import type { Endpoint, NodeOptions } from '../driver.js';
import { OpenEndpoints } from '../endpoints.js';
import { Arrivals, type Taker } from './arrivals.js';
import { checkMiddleware, withSecurity } from './environment.js';
import { RclnodejsNode } from './library.js';
import { type ArrivalCallback, checkStructs, RclNode } from './rcl.js';

/** Holding them also keeps the garbage collector from freeing what the middleware's threads still use. */
const openNodes = new Set<SecuredNode>();
/** The options of the nodes that are open or are being opened. */
const joined = new Set<NodeOptions>();

/** An endpoint whose entity must not be used once it is closed. */
export interface Opened<Entity> extends Endpoint {
  /** Absent once it is closed. */
  entity: Entity | undefined;
}

/**
 * A driver's place in the graph, under DDS Security, and the endpoints that it has open. That takes two nodes in one
 * enclave, because rclnodejs does not give rcl's functions access to its own. Its node publishes and reads the graph.
 * A hidden one, which is made through rcl, has every other endpoint.
 */
export class SecuredNode {
  readonly #endpoints = new OpenEndpoints();
  /** An open node keeps the process alive. */
  readonly #keepAlive = setInterval(() => {}, 2 ** 30);

  private constructor(
    readonly options: NodeOptions,
    readonly rclnodejs: RclnodejsNode,
    readonly rcl: RclNode,
  ) {
    openNodes.add(this);
  }

  static async open(options: NodeOptions): Promise<SecuredNode> {
    checkStructs();
    checkMiddleware();
    checkOneEnclave(options);
    joined.add(options);
    let rclnodejs: RclnodejsNode | undefined;
    try {
      rclnodejs = await RclnodejsNode.open(options);
      const rcl = withSecurity(options, () => new RclNode({ ...options, name: rclNodeName(options) }));
      return new SecuredNode(options, rclnodejs, rcl);
    } catch (cause) {
      rclnodejs?.close();
      joined.delete(options);
      const { keystore, enclave } = options.security;
      const what = `cannot join domain ${options.domain} as ${enclave} of ${keystore}`;
      throw new InterlockError('refused', `${what}: ${messageOf(cause)}`, { cause });
    }
  }

  /** Makes an endpoint. rcl does not say why it could not, and a missing grant is the usual cause. */
  open<Entity extends Endpoint>(what: string, create: () => Entity, onClosed?: () => void): Opened<Entity> {
    let entity: Entity;
    try {
      if (!openNodes.has(this)) throw new Error('the node is closed');
      entity = create();
    } catch (cause) {
      const fix = `Check that the permissions of ${this.options.security.enclave} allow it.`;
      throw new InterlockError('refused', `cannot ${what}: ${messageOf(cause)}. ${fix}`, { cause });
    }
    function close(): void {
      opened.entity = undefined;
      entity.close();
      onClosed?.();
    }
    const opened: Opened<Entity> = { entity, close: this.#endpoints.add({ close }) };
    return opened;
  }

  /** Makes an endpoint whose messages `taker` takes as they arrive. */
  openReceiver<Entity extends Endpoint>(
    what: string,
    taker: Taker,
    create: (arrivals: ArrivalCallback) => Entity,
    onClosed?: () => void,
  ): Opened<Entity> {
    const arrivals = new Arrivals(taker);
    try {
      return this.open(
        what,
        () => create(arrivals),
        () => {
          arrivals.close();
          onClosed?.();
        },
      );
    } catch (error) {
      arrivals.close();
      throw error;
    }
  }

  close(): void {
    this.#endpoints.close();
    openNodes.delete(this);
    clearInterval(this.#keepAlive);
    this.rcl.close();
    this.rclnodejs.close();
    joined.delete(this.options);
  }
}

export function rclNodeName({ name }: NodeOptions): string {
  return `_${name}_rcl`;
}

function checkOneEnclave({ domain, security }: NodeOptions): void {
  const folderOf = ({ keystore, enclave }: NodeOptions['security']): string => resolve(keystore, `enclaves${enclave}`);
  for (const other of joined) {
    if (other.domain !== domain || folderOf(other.security) === folderOf(security)) continue;
    const why = `would get the permissions of ${other.security.enclave}, which this process has opened`;
    throw new InterlockError('usage', `${security.enclave} ${why}. Run it in a process of its own.`);
  }
}
