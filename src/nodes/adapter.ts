// The ways to run an adapter: inside a program, as a program's whole work, or as a supervisor's child.
import { messageOf } from '../core/errors.js';
import type { Report } from '../os/reporter.js';
import { AdapterSession, type AdapterSettings } from './adapter-session.js';
import { Lifetime, type RunningNode, runNode } from './node.js';
import { type RestartableNode, SupervisorClient, startSupervisorBeside } from './supervisor/client.js';
import { readStartOrder, type StartOrder } from './supervisor/protocol.js';

type ProcessSettings = AdapterSettings & { json?: boolean };

/** Starts an adapter, which verifies, consumes, enacts and signs receipts. Nothing stops its targets if it dies. */
export function startAdapter(settings: AdapterSettings): Promise<RunningNode> {
  return restartOnRequest(settings, (restarted) => AdapterSession.start(settings, { node: settings.id, restarted }));
}

/**
 * Runs an adapter until the process is told to stop. If the process freezes or is killed while a target moves, a
 * supervisor runs the same command line again, and there this call only enacts the safe actions and ends the process.
 */
export async function runAdapter(settings: ProcessSettings): Promise<void> {
  const { id } = settings;
  const order = readStartOrder();
  if (order?.stopOnly) {
    // The program may run several adapters, and each has its own supervisor.
    if (order.node !== id) return new Promise(() => {});
    await stopTargetsOnly(settings, order);
    process.exit();
  }
  const { client, close } = startSupervisorBeside(id);
  await runWatched(settings, client, (withReport) =>
    restartOnRequest(withReport, (restarted) => AdapterSession.start(withReport, { node: id, restarted }, client)),
  ).finally(close);
}

/** Runs an adapter in a process that a supervisor has started. To be started again, it ends the process. */
export function runSupervisedAdapter(settings: ProcessSettings, order: StartOrder): Promise<void> {
  if (order.stopOnly) return stopTargetsOnly(settings, order);
  const client = new SupervisorClient();
  return runWatched(settings, client, (withReport) => AdapterSession.start(withReport, order, client));
}

async function runWatched(
  settings: ProcessSettings,
  client: SupervisorClient,
  start: (withReport: AdapterSettings) => Promise<RestartableNode>,
): Promise<void> {
  const endWatch = client.watchSupervisor();
  await client.run(settings.id, settings.json ?? false, (report) => start({ report, ...settings })).finally(endWatch);
}

async function stopTargetsOnly(settings: ProcessSettings, order: StartOrder): Promise<void> {
  const start = (report: Report): Promise<RunningNode> => {
    const withReport = { report, ...settings };
    return restartOnRequest(withReport, () => AdapterSession.start(withReport, order));
  };
  try {
    await runNode(settings.id, settings.json ?? false, start);
  } catch (error) {
    // Someone was quicker to start the adapter again, and that one stops the targets.
    if (!messageOf(error).includes('is already running')) throw error;
  }
}

/** Starts an adapter again in this process whenever it asks for that, and calls the user's `close` after the last. */
export async function restartOnRequest(
  { report = () => {}, close }: AdapterSettings,
  start: (restarted: boolean) => Promise<RestartableNode>,
): Promise<RunningNode> {
  const life = new Lifetime(report);
  let starting = start(false);
  life.atEnd(() => close?.());
  life.atEnd(() => starting.then((session) => session.close()).catch(life.fail));
  const keepRunning = async (): Promise<void> => {
    for (;;) {
      const session = await starting;
      await session.stopped;
      if (!session.wantsRestart || life.ending) return;
      starting = start(true);
    }
  };
  await life.start(async () => {
    await starting;
  });
  keepRunning()
    .then(() => life.close(), life.fail)
    .catch(() => {});
  return { stopped: life.stopped, close: () => life.close() };
}
