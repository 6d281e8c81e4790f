import type { Report } from '../../os/reporter.js';
import { whenInterrupted } from '../node.js';
import { describeExit, type NodeSpec, SupervisedNode } from './supervised-node.js';
import { SystemdNotifier } from './systemd.js';

/** Runs a set of nodes as this process's whole work, says when all are ready, and shuts them down in order. */
export class Supervisor {
  /** Resolves when the process is told to stop. */
  readonly interrupted = whenInterrupted();
  /** Whether there has been a moment when every node was ready. */
  hasBeenReady = false;
  readonly #nodes = new Map<string, SupervisedNode>();
  readonly #systemd = new SystemdNotifier();
  #closing = false;

  constructor(private readonly report: Report) {}

  get names(): string[] {
    return [...this.#nodes.keys()];
  }

  start(spec: NodeSpec): SupervisedNode {
    const node = new SupervisedNode(spec, this.report, () => this.#announce());
    this.#nodes.set(spec.name, node);
    return node;
  }

  async stop(name: string): Promise<void> {
    await this.#nodes.get(name)?.stop();
    this.#nodes.delete(name);
    this.#announce();
  }

  /** The adapters end first, so that the runtime is there to log the receipts of their last stops. */
  async close(): Promise<void> {
    this.#closing = true;
    this.#systemd.notify('STOPPING=1', 'STATUS=stopping');
    for (const kind of ['adapter', 'runtime']) {
      const nodes = [...this.#nodes.values()].filter(({ spec }) => spec.kind === kind);
      await Promise.allSettled(nodes.map((node) => node.stop()));
    }
  }

  #announce(): void {
    if (this.#closing || this.#nodes.size === 0) return;
    const awaited = this.names.filter((name) => !this.#nodes.get(name)?.ready);
    if (awaited.length > 0) {
      this.#systemd.notify(`STATUS=waiting for ${awaited.join(', ')}`);
      return;
    }
    const status = `running ${this.names.join(', ')}`;
    this.hasBeenReady = true;
    this.#systemd.notify('READY=1', `STATUS=${status}`);
    this.report('ready', status);
  }
}

/** Runs one node until it ends for good or the process is told to stop. Gives the node's exit status. */
export async function superviseOne(spec: Omit<NodeSpec, 'shouldRestart'>): Promise<number> {
  // The node's own output says all that there is to say, unless it dies.
  const supervisor = new Supervisor(() => {});
  const node = supervisor.start({ ...spec, shouldRestart: () => false });
  await Promise.race([supervisor.interrupted, node.ended]).finally(() => supervisor.close());
  const exit = await node.ended;
  if (!exit.ended) console.error(`interlock: ${spec.name} ${describeExit(exit)}`);
  return exit.status;
}
