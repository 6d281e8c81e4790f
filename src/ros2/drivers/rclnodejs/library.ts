// The part of rclnodejs's public API that the driver uses. The package is optional, so its own types may be absent.
import type { NodeOptions } from '../driver.js';
import { withSecurity } from './environment.js';
import type { GraphEntry } from './graph.js';
import type { QosProfile } from './qos-profile.js';
import type { RclPublisher } from './rcl.js';

interface Context {
  isInitialized(): boolean;
  shutdown(): void;
}

interface NativePublisher {
  readonly subscriptionCount: number;
  publish(cdr: Buffer): void;
  waitForAllAcked(timeoutNs: bigint): boolean;
}

interface Node {
  createPublisher(type: new () => unknown, topic: string, options: { qos: unknown }): NativePublisher;
  destroyPublisher(publisher: NativePublisher): void;
  getPublishersInfoByTopic(topic: string, noDemangle: boolean): GraphEntry[];
  getSubscriptionsInfoByTopic(topic: string, noDemangle: boolean): GraphEntry[];
}

interface Rclnodejs {
  Context: new (domain: bigint) => Context;
  Node: new (name: string, namespace: string, context: Context, options: object) => Node;
  QoS: new (history: number, depth: number, reliability: number, durability: number) => unknown;
  init(context: Context, argv: string[]): Promise<void>;
  removeSignalHandlers(): void;
}

const PACKAGE: string = 'rclnodejs';
const rclnodejs: Rclnodejs = (await import(PACKAGE)).default;
// Its handler would shut ROS down on Ctrl-C, before the stop is published.
rclnodejs.removeSignalHandlers();

const QUIET = ['--disable-rosout-logs', '--disable-external-lib-logs', '--log-level', 'warn'];
/** Each rclnodejs node opens this topic in its own namespace, but keystores grant the one that rclcpp and rclpy use. */
const GLOBAL_PARAMETER_EVENTS = ['--remap', 'parameter_events:=/parameter_events'];
const BARE_NODE = { startParameterServices: false, startTypeDescriptionService: false, enableRosout: false };

/** A node of rclnodejs. It receives nothing, so it need not spin. */
export class RclnodejsNode {
  private constructor(
    private readonly context: Context,
    private readonly node: Node,
  ) {}

  static async open(options: NodeOptions): Promise<RclnodejsNode> {
    const { name, namespace, domain, security } = options;
    const context = new rclnodejs.Context(BigInt(domain));
    try {
      const args = ['--ros-args', '--enclave', security.enclave, ...QUIET, ...GLOBAL_PARAMETER_EVENTS];
      const initialized = withSecurity(options, () => rclnodejs.init(context, args));
      const wasSecured = context.isInitialized();
      await initialized;
      if (!wasSecured)
        throw new Error('this release of rclnodejs starts rcl too late to be given the security settings');
      const node = withSecurity(options, () => new rclnodejs.Node(name, namespace, context, BARE_NODE));
      return new RclnodejsNode(context, node);
    } catch (error) {
      context.shutdown();
      throw error;
    }
  }

  publisher(topic: string, type: string, { history, depth, reliability, durability }: QosProfile): RclPublisher {
    const qos = new rclnodejs.QoS(history, depth, reliability, durability);
    const publisher = this.node.createPublisher(messageClassOf(type), topic, { qos });
    return {
      publish: (cdr) => publisher.publish(cdr),
      subscriptionCount: () => publisher.subscriptionCount,
      isAcknowledged: () => publisher.waitForAllAcked(0n),
      close: () => this.node.destroyPublisher(publisher),
    };
  }

  writers(topic: string): GraphEntry[] {
    return this.node.getPublishersInfoByTopic(topic, false);
  }

  readers(topic: string): GraphEntry[] {
    return this.node.getSubscriptionsInfoByTopic(topic, false);
  }

  close(): void {
    this.context.shutdown();
  }
}

/**
 * A message class that only names its type, which is all that publishing a Buffer needs. Given the name itself,
 * rclnodejs would generate code for a package that was built later: that takes seconds, and writes to node_modules.
 */
function messageClassOf(type: string): new () => unknown {
  const [pkgName, subFolder, interfaceName] = type.split('/');
  return Object.assign(class {}, { type: () => ({ pkgName, subFolder, interfaceName }) });
}
