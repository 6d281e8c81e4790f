import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { InterlockError, messageOf } from '../../../core/errors.js';

/** An rcl object. Releasing a node releases all that it made. */
export interface Handle {
  release(): void;
}

/** `rmw_qos_profile_t`, or the name of one of ROS 2's presets. */
export type Profile = string | Record<string, number | boolean>;

export interface GraphEntry {
  node_name: string;
  node_namespace: string;
  topic_type: string;
  qos_profile: {
    reliability: number;
    durability: number;
    liveliness_lease_duration: { seconds: bigint; nanoseconds: number };
  };
}

/** A thread that waits on the handles in the lists whose names start with `_`, and has the main thread `execute`. */
export interface ShadowNode {
  start(context: Handle, timeoutMs: number): void;
  syncHandles(): void;
  stop(): void;
}

/** A package, `msg`, `srv` or `action`, and a name. */
export type TypeName = [pkg: string, kind: string, name: string];

// A Buffer called `struct` holds a message in its C layout.
export type SendRequest = (client: Handle, struct: Buffer) => number;
export type TakeResponse = (client: Handle, struct: Buffer) => number | undefined;
export type TakeRequest = (server: Handle, struct: Buffer) => Handle | undefined;
export type SendResponse = (server: Handle, header: Handle, struct: Buffer) => void;
type Exchange = 'Goal' | 'Cancel' | 'Result';

/** The part of rclnodejs's binding to rcl that the driver calls. It is not a stable API, so the version is pinned. */
export interface Addon
  extends Record<`actionSend${Exchange}Request`, SendRequest>,
    Record<`actionTake${Exchange}Response`, TakeResponse>,
    Record<`actionTake${Exchange}Request`, TakeRequest>,
    Record<`actionSend${Exchange}Response`, SendResponse> {
  ShadowNode: new () => ShadowNode;
  getRMWImplementationIdentifier(): string;
  createContext(): Handle;
  init(context: Handle, argv: string[], domain: bigint): void;
  shutdown(context: Handle): void;
  createNode(name: string, namespace: string, context: Handle, argv: string[], globalArguments: boolean): Handle;
  createClock(type: number): Handle;
  getNanoseconds(timePoint: Handle): bigint;
  createGuardCondition(context: Handle): Handle;
  triggerGuardCondition(guard: Handle): void;
  getPublishersInfoByTopic(node: Handle, topic: string, unmangled: boolean): GraphEntry[];
  getSubscriptionsInfoByTopic(node: Handle, topic: string, unmangled: boolean): GraphEntry[];

  serialize(...args: [...TypeName, struct: Buffer]): Buffer;
  deserialize(...args: [...TypeName, cdr: Buffer, struct: Buffer]): void;

  createPublisher(node: Handle, ...args: [...TypeName, topic: string, qos: Profile]): Handle;
  createSubscription(node: Handle, ...args: [...TypeName, topic: string, options: { qos: Profile }]): Handle;

  createClient(node: Handle, service: string, name: string, pkg: string, qos: Profile): Handle;
  serviceServerIsAvailable(node: Handle, client: Handle): boolean;
  sendRequest: SendRequest;
  rclTakeResponse: TakeResponse;
  createService(node: Handle, service: string, name: string, pkg: string, qos: Profile): Handle;

  actionCreateClient(node: Handle, action: string, name: string, pkg: string, ...qos: Profile[]): Handle;
  actionServerIsAvailable(node: Handle, client: Handle): boolean;
  actionTakeFeedback(client: Handle, struct: Buffer): boolean | undefined;
  actionTakeStatus(client: Handle, struct: Buffer): boolean | undefined;
  actionCreateServer(
    node: Handle,
    clock: Handle,
    action: string,
    name: string,
    pkg: string,
    ...rest: (Profile | number)[]
  ): Handle;
}

const VERSION = '2.2.0';
const OTHER_DRIVER = 'or choose the cyclonedds driver';
const require = createRequire(import.meta.url);
let addon: Addon | undefined;

/**
 * Loads rclnodejs's binding without its JavaScript layer. That layer compiles the package when it is imported unbuilt,
 * shuts ROS down on Ctrl-C, turns `'abc'` into NaN, and needs code generated for each message package beforehand.
 */
export function rcl(): Addon {
  addon ??= load();
  return addon;
}

export function isCyclone(): boolean {
  return rcl().getRMWImplementationIdentifier() === 'rmw_cyclonedds_cpp';
}

function load(): Addon {
  if (!process.env.AMENT_PREFIX_PATH) {
    throw new InterlockError('usage', `ROS 2 is not sourced. Source its setup.bash, ${OTHER_DRIVER}.`);
  }
  try {
    const { version } = require('rclnodejs/package.json');
    if (version !== VERSION) throw new Error(`it is version ${version}, not ${VERSION}`);
    const root = dirname(require.resolve('rclnodejs/package.json'));
    const prebuilt = require('rclnodejs/lib/prebuilds.js').getTaggedPrebuildFilename({
      rosDistro: process.env.ROS_DISTRO,
      ubuntuCodename: require('rclnodejs/lib/utils.js').detectUbuntuCodename(),
      arch: process.arch,
      runtime: 'node',
    });
    const file = join(root, 'prebuilds', `${process.platform}-${process.arch}`, prebuilt);
    return require(existsSync(file) ? file : join(root, 'build/Release/rclnodejs.node'));
  } catch (cause) {
    const why = messageOf(cause).split('\n')[0];
    const fix = `Install Interlock again with this ROS 2 sourced, as docs/ros2.md says, ${OTHER_DRIVER}.`;
    throw new InterlockError('usage', `rclnodejs does not load: ${why}. ${fix}`, { cause });
  }
}
