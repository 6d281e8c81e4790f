// The supervisor that `runAdapter` starts beside a user's program. That program is its parent, so it is never restarted.
import { type IpcChannel, TRANSITION_TIMEOUT_MS } from './protocol.js';
import { runStopOnly, stopCauseOf, watchProcess } from './watch.js';

export interface WatchedProgram {
  node: string;
  pid: number;
  /** The program's arguments to Node. */
  args: string[];
  /** Its NODE_OPTIONS, which this process does not get because they can load the user's code. */
  nodeOptions?: string;
}

const program: WatchedProgram = JSON.parse(process.argv[2] as string);
// A service manager signals every process. The program then stops its own targets, and ends this process afterwards.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});

const history = await watchProcess(process as IpcChannel, program.pid);
// The program runs on while this process loads, so it may have moved a target and died without having been heard.
history.timeoutMs ??= TRANSITION_TIMEOUT_MS;
const cause = stopCauseOf(history);
if (cause) await runStopOnly(program.node, cause, program.args, { ...process.env, NODE_OPTIONS: program.nodeOptions });
