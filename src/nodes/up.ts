// `interlock up`: which nodes of a deployment the supervisor runs, and what it does when one cannot start.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { attempt, InterlockError, messageOf } from '../core/errors.js';
import { changeDetector, layout } from '../deployment/files.js';
import { consoleReporter, type Report } from '../os/reporter.js';
import type { NodeError, NodeMessage } from './supervisor/protocol.js';
import type { NodeExit } from './supervisor/supervised-node.js';
import { Supervisor } from './supervisor/supervisor.js';

const BUNDLE_POLL_MS = 200;

export interface UpSettings {
  dir: string;
  /** Any of `all`, `runtime`, `adapters` and adapter ids. */
  nodes: string[];
  /** The namespace that the bundle must have. */
  namespace?: string;
  json?: boolean;
  /** The arguments to Node that run each of these commands on the folder. */
  commands: { inspectBundle: string[]; runtime: string[]; adapter(id: string): string[] };
}

/** The part of `interlock bundle inspect --json` that is needed here. */
interface BundleSummary {
  adapters: string[];
  manifest: { namespace: string };
}

/** Runs the chosen nodes until the process is told to stop. It rejects if one of them can never start. */
export async function runDeployment(settings: UpSettings): Promise<void> {
  // This names one enclave for the shell's own tools, and each node has another.
  delete process.env.ROS_SECURITY_ENCLAVE_OVERRIDE;
  if (!existsSync(settings.dir)) {
    throw new InterlockError(
      'unreadable',
      `${settings.dir}: there is no such folder. Make one with \`interlock init\``,
    );
  }
  const { report, flush } = consoleReporter('supervisor', settings.json);
  await new DeploymentRunner(settings, report).run().finally(flush);
}

class DeploymentRunner {
  readonly #supervisor: Supervisor;
  /** Adapters that are the user's own programs. */
  readonly #leftOut = new Set<string>();
  /** The adapters of a bundle that has been activated since the nodes were last brought into line. */
  #nextAdapters: string[] | undefined;
  #interrupted = false;
  #failure: unknown;

  constructor(
    private readonly settings: UpSettings,
    private readonly report: Report,
  ) {
    this.#supervisor = new Supervisor(report);
    this.#supervisor.interrupted.then(() => {
      this.#interrupted = true;
    });
  }

  async run(): Promise<void> {
    const following = this.#followBundle();
    // A signal is obeyed at once, even while a new bundle is being read.
    await Promise.race([this.#supervisor.interrupted, following]).finally(() => this.#supervisor.close());
    if (this.#failure) throw this.#failure;
  }

  get #ending(): boolean {
    return this.#interrupted || this.#failure !== undefined;
  }

  /** Keeps the set of nodes as the active bundle has it. */
  async #followBundle(): Promise<void> {
    const { dir } = this.settings;
    const detectors = [layout.bundle(dir, 'active'), layout.trust(dir)].map(changeDetector);
    const hasChanged = (): boolean => detectors.map((detect) => attempt(detect)).includes(true);
    hasChanged();
    const first = await inspectBundle(this.settings);
    checkNamespace(this.settings, first);
    checkNodeNames(this.settings, first);
    await this.#runNodes(first.adapters);
    while (!this.#ending) {
      await sleep(BUNDLE_POLL_MS);
      // The runtime may refuse a signed bundle, so the folder counts only on a host that has no runtime.
      if (!this.#isChosen('runtime') && hasChanged()) await this.#readAdaptersFromFolder();
      const adapters = this.#nextAdapters;
      this.#nextAdapters = undefined;
      if (adapters) await this.#runNodes(adapters);
    }
  }

  async #readAdaptersFromFolder(): Promise<void> {
    try {
      this.#nextAdapters = (await inspectBundle(this.settings)).adapters;
    } catch (error) {
      this.report('bundle_refused', `${messageOf(error)}\nThe same nodes go on running.`);
    }
  }

  async #runNodes(adapters: string[]): Promise<void> {
    const wanted = ['runtime', ...adapters].filter((name) => this.#isChosen(name) && !this.#leftOut.has(name));
    const running = this.#supervisor.names;
    // A target that passes to another adapter must be free before that one starts.
    await Promise.all(running.filter((name) => !wanted.includes(name)).map((name) => this.#supervisor.stop(name)));
    if (this.#ending) return;
    for (const name of wanted) if (!running.includes(name)) this.#start(name);
  }

  #isChosen(name: string): boolean {
    const { nodes } = this.settings;
    return nodes.includes('all') || nodes.includes(name) || (name !== 'runtime' && nodes.includes('adapters'));
  }

  #start(name: string): void {
    const { commands } = this.settings;
    const shouldRestart = (exit: NodeExit): boolean => this.#shouldRestart(name, exit);
    const onMessage = (message: NodeMessage): void => {
      if (message.type === 'adapters') this.#nextAdapters = message.ids;
    };
    const node = this.#supervisor.start(
      name === 'runtime'
        ? { name, kind: 'runtime', args: commands.runtime, shouldRestart, onMessage }
        : { name, kind: 'adapter', args: commands.adapter(name), shouldRestart },
    );
    node.ended
      .then(async () => {
        if (this.#leftOut.has(name)) await this.#supervisor.stop(name);
      })
      .catch((error) => this.#fail(error));
  }

  #shouldRestart(name: string, { ready, ended }: NodeExit): boolean {
    const error = ended?.error;
    if (ready || !error) return true;
    const hasOthers = this.#supervisor.names.some((other) => other !== name && !this.#leftOut.has(other));
    if (needsOwnProgram(error) && hasOthers && !this.settings.nodes.includes(name)) {
      this.report('left_out', `${name} has no built-in enactor. Start your own program for it`);
      this.#leftOut.add(name);
      return false;
    }
    // Once the robot has been running, the trouble of one node does not end the others.
    if (this.#supervisor.hasBeenReady || !isPermanent(error)) return true;
    const message = `${name} cannot start: ${error.message}\nTo run the other nodes without it, name them with --nodes.`;
    this.#fail(new InterlockError(error.code, message));
    return false;
  }

  #fail(error: unknown): void {
    this.#failure ??= error;
  }
}

function needsOwnProgram({ message }: NodeError): boolean {
  return message.includes('with runAdapter');
}

/** A failed proof or a full disk may be put right while the node waits. A wrong command line cannot. */
function isPermanent(error: NodeError): boolean {
  return error.code === 'usage' || needsOwnProgram(error) || error.message.includes('is already running');
}

/** Another process verifies the bundle, so that the supervisor need not keep the libraries for that in memory. */
async function inspectBundle({ commands }: UpSettings): Promise<BundleSummary> {
  try {
    const { stdout } = await promisify(execFile)(process.execPath, commands.inspectBundle, { maxBuffer: Infinity });
    return JSON.parse(stdout);
  } catch (failure) {
    const { stdout } = failure as { stdout: string };
    const error: NodeError | undefined = attempt(() => JSON.parse(stdout).error);
    throw error ? new InterlockError(error.code, error.message) : failure;
  }
}

function checkNamespace({ namespace: asked, dir }: UpSettings, { manifest }: BundleSummary): void {
  const bare = (namespace: string): string => namespace.replace(/^\/+|\/+$/g, '');
  if (!asked || bare(asked) === bare(manifest.namespace)) return;
  throw new InterlockError(
    'refused',
    `the namespace is ${asked}, but the bundle in ${dir} was signed for "${manifest.namespace || '/'}". ` +
      `Make a deployment for it with "interlock init DIR --namespace /${bare(asked)}".`,
  );
}

function checkNodeNames({ nodes }: UpSettings, { adapters }: BundleSummary): void {
  const known = ['all', 'adapters', 'runtime', ...adapters];
  const unknown = nodes.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new InterlockError('usage', `the list of nodes names "${unknown}". Choose from: ${known.join(', ')}.`);
}
