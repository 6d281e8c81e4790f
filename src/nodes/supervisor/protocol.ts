// What a supervisor and a node's process tell each other: an order at the start, and then messages over Node's IPC.
import type { ChildProcess } from 'node:child_process';
import type { ErrorCode } from '../../core/errors.js';

export const HEARTBEAT_INTERVAL_MS = 125;
/** How long a node may take to start or to end. */
export const TRANSITION_TIMEOUT_MS = 30_000;

const ORDER_VARIABLE = 'INTERLOCK_START_ORDER';

/** Why targets must be stopped. The receipt's reason is `STOP_` and this. */
export type AdapterFailure = 'ADAPTER_DIED' | 'ADAPTER_FROZEN';

/** Why a supervisor has started this process. */
export interface StartOrder {
  node: string;
  /** An earlier process has run as this node. */
  restarted: boolean;
  /** That process may have left a target moving, so this one stops its targets before anything else. */
  stopCause?: AdapterFailure;
  /** This process ends after that stop, and has no channel to the supervisor. */
  stopOnly?: boolean;
}

export interface NodeError {
  code: ErrorCode;
  message: string;
}

/** The supervisor sends only heartbeats, and they have no content. */
export type NodeMessage =
  /** The node counts as frozen after this much silence. An adapter whose targets are at rest sends Infinity. */
  | { type: 'heartbeat'; timeoutMs: number }
  | { type: 'ready' }
  /** From the runtime: the adapters of the bundle that it has activated. */
  | { type: 'adapters'; ids: string[] }
  /** The node has ended in good order. Without this message, it has died. */
  | { type: 'ended'; wantsRestart: boolean; error?: NodeError };

/** One end of an IPC channel: a child process, or `process` itself in the child. */
export type IpcChannel = NodeJS.EventEmitter & Pick<ChildProcess, 'send' | 'connected'>;

export function withStartOrder(env: NodeJS.ProcessEnv, order: StartOrder): NodeJS.ProcessEnv {
  return { ...env, [ORDER_VARIABLE]: JSON.stringify(order) };
}

/** Gives nothing unless a supervisor has started this process. */
export function readStartOrder(): StartOrder | undefined {
  const text = process.env[ORDER_VARIABLE];
  return text ? JSON.parse(text) : undefined;
}
