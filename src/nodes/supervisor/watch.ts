// The supervisor's side of the watch over one process.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt } from '../../core/errors.js';
import {
  type AdapterFailure,
  HEARTBEAT_INTERVAL_MS,
  type IpcChannel,
  type NodeError,
  type NodeMessage,
  TRANSITION_TIMEOUT_MS,
  withStartOrder,
} from './protocol.js';
import { SilenceTimer } from './silence-timer.js';

/** What the supervisor knows of a process once it has gone. */
export interface ProcessHistory {
  /** The timeout in its last heartbeat, if it sent any. */
  timeoutMs?: number;
  ready: boolean;
  /** The supervisor killed it because its heartbeats ceased. */
  frozen: boolean;
  /** Its last message, unless it died. */
  ended?: { wantsRestart: boolean; error?: NodeError };
}

/** Exchanges heartbeats with a process until it has gone, and kills it if it freezes. */
export async function watchProcess(channel: IpcChannel, pid: number, onReady?: () => void): Promise<ProcessHistory> {
  const history: ProcessHistory = { ready: false, frozen: false };
  const silence = new SilenceTimer((silentMs) => {
    if (silentMs < (history.timeoutMs ?? TRANSITION_TIMEOUT_MS)) return;
    history.frozen = true;
    // The pid cannot have been reused, because the process still holds its end of the channel.
    if (channel.connected) attempt(() => process.kill(pid, 'SIGKILL'));
  });
  channel.on('message', (message: NodeMessage) => {
    silence.heard();
    if (message.type === 'heartbeat') history.timeoutMs = message.timeoutMs;
    if (message.type === 'ended') history.ended = message;
    if (message.type === 'ready') {
      history.ready = true;
      onReady?.();
    }
  });
  void sendHeartbeats(channel);
  if (channel.connected) await new Promise((resolve) => channel.once('disconnect', resolve));
  silence.close();
  return history;
}

/** Gives a cause if an adapter died or froze while a target may have been moving. */
export function stopCauseOf({ timeoutMs, frozen, ended }: ProcessHistory): AdapterFailure | undefined {
  // An adapter sends its first heartbeat before it opens any target.
  if (ended || timeoutMs === undefined || timeoutMs === Infinity) return undefined;
  return frozen ? 'ADAPTER_FROZEN' : 'ADAPTER_DIED';
}

/** Runs an adapter's command line once more, only to stop its targets. `args` are the arguments to Node. */
export async function runStopOnly(
  node: string,
  stopCause: AdapterFailure,
  args: string[],
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const child = spawn(process.execPath, args, {
    env: withStartOrder(env, { node, restarted: true, stopCause, stopOnly: true }),
    stdio: ['ignore', 'inherit', 'inherit'],
    detached: true,
    timeout: TRANSITION_TIMEOUT_MS,
    killSignal: 'SIGKILL',
  });
  await once(child, 'exit');
}

/** Each heartbeat waits until the last is written, so that none pile up for a process that is paused. */
async function sendHeartbeats(channel: IpcChannel): Promise<void> {
  while (channel.connected) {
    await new Promise((resolve) => channel.send({}, resolve));
    await sleep(HEARTBEAT_INTERVAL_MS);
  }
}
