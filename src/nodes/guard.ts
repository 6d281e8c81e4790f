import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { START_TIMEOUT_MS } from '../core/adapter/action-executor.js';
import type { Report } from '../os/reporter.js';

/** Set for the process that a guard starts, as `CAUSE:ADAPTER`. */
const VARIABLE = 'INTERLOCK_LAST_STOP';
const STEP_MS = 250;
/** A shorter stall is a slow disk or a busy machine, and a new process would be no quicker. */
const LEAST_PATIENCE_MS = 1000;

/**
 * Each line says how many steps of silence to bear, or 0 while the targets are at rest. Steps are counted, not timed,
 * so a stepped clock or a suspended machine costs one. The pid is the adapter's for as long as the pipe is open.
 * This is bash because a second Node process would take ten times the memory.
 */
const SCRIPT = `pid=$1 id=$2 patience=$3 missed=0 cause=DIED; shift 3
while :; do
  if read -r -t ${STEP_MS / 1000} line; then patience=\${line:-$patience} missed=0
  elif (( $? <= 128 )); then break
  elif (( patience > 0 && ++missed >= patience )); then cause=FROZEN; kill -KILL "$pid"; break
  fi
done
(( patience > 0 )) && ${VARIABLE}=$cause:$id exec "$@" </dev/null`;

export interface Guard {
  /** The adapter is alive, and a target needs a stop if it stays silent for this long. */
  expect(milliseconds: number): void;
  dismiss(): Promise<void>;
}

/**
 * A frozen or killed adapter cannot publish the stop, and a base keeps its last command. The guard kills a frozen one,
 * and runs this process's command line once more, only to stop the targets.
 */
export function startGuard(id: string, report: Report): Guard {
  const stepsIn = (milliseconds: number) =>
    milliseconds === Infinity ? 0 : Math.ceil(Math.max(milliseconds, LEAST_PATIENCE_MS) / STEP_MS);
  let [steps, saidAt, dismissed] = [stepsIn(START_TIMEOUT_MS), 0, false];
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  // -p reads no start-up file. In a session of its own, it is not paused with the adapter by Ctrl-Z.
  const child = spawn(
    'bash',
    ['--norc', '-pc', SCRIPT, 'interlock-guard', `${process.pid}`, id, `${steps}`, ...again],
    {
      detached: true,
      stdio: ['pipe', 'inherit', 'inherit'],
    },
  );
  const pipe = (child.stdin as Socket).on('error', () => {});
  const ended = new Promise((resolve) =>
    child.on('exit', (code, signal) => resolve(signal ?? code)).on('error', resolve),
  );
  ended.then((how) => dismissed || report('guard_lost', `${how}; if this adapter is killed, nothing stops its target`));
  return {
    expect(milliseconds) {
      const [next, now] = [stepsIn(milliseconds), performance.now()];
      // Repeated at rest too, because bash loses a line that its timeout cuts in two.
      if (dismissed || (next === steps && now - saidAt < STEP_MS / 2)) return;
      [steps, saidAt] = [next, now];
      pipe.write(`${steps}\n`);
    },
    async dismiss() {
      dismissed = true;
      child.kill('SIGKILL');
      await ended;
    },
  };
}

/** Which adapter this process is to stand in for and why, if a guard started it. */
export function guardOrder(): { id: string; cause: string } | undefined {
  const [cause, id] = process.env[VARIABLE]?.split(':') ?? [];
  return id ? { id, cause: cause === 'FROZEN' ? 'ADAPTER_FROZEN' : 'ADAPTER_DIED' } : undefined;
}
