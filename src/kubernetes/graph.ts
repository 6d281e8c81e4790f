import { setImmediate as nextTurn } from 'node:timers/promises';
import { EVERYWHERE, label } from './names.js';
import type { Asset } from './routes.js';

/** Why control of one asset gives control of the next. */
export interface ControlStep {
  text: string;
  /** The finding's code, where the step uses a permission. */
  code?: string;
  /** The binding, where the step is one. */
  binding?: string;
  membership?: boolean;
}

export interface Vertex {
  asset: Asset;
  /** What controls it directly. */
  sources: { from: Vertex; step: ControlStep }[];
  /** Set by `search`: whether a goal can be reached, and the first step of a shortest way there. */
  reaches?: boolean;
  way?: { to: Vertex; step: ControlStep };
}

const SLICE_MS = 4;

/** Goes through a list that may grow meanwhile, and gives the thread back every few milliseconds. */
export async function inSlices<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  let since = performance.now();
  for (const item of items) {
    visit(item);
    if (performance.now() - since < SLICE_MS) continue;
    await nextTurn();
    since = performance.now();
  }
}

/** Who controls what. */
export class ControlGraph {
  readonly vertices = new Map<string, Vertex>();

  vertex(asset: Asset): Vertex {
    // Only the last part is free text, so two assets never share a key.
    const namespace = 'namespace' in asset ? asset.namespace : '';
    const name = 'name' in asset ? asset.name : '';
    const key = `${asset.kind} ${namespace} ${name ?? ''}`;
    const vertex = this.vertices.get(key) ?? { asset, sources: [] };
    this.vertices.set(key, vertex);
    return vertex;
  }

  link(from: Asset, to: Asset, step: ControlStep): void {
    this.vertex(to).sources.push({ from: this.vertex(from), step });
  }

  /** Marks all that can reach a goal, breadth first. */
  async search(goals: Asset[]): Promise<void> {
    const queue = goals.map((goal) => this.vertex(goal));
    for (const goal of queue) goal.reaches = true;
    function* edges(): Generator<[Vertex, Vertex, ControlStep]> {
      for (const to of queue) for (const { from, step } of to.sources) yield [from, to, step];
    }
    await inSlices(edges(), ([from, to, step]) => {
      if (from.reaches) return;
      from.reaches = true;
      from.way = { to, step };
      queue.push(from);
    });
  }
}

const scopeOf = (namespace: string): string => (namespace === EVERYWHERE ? 'in every namespace' : `in ${namespace}`);

export function describeAsset(asset: Asset): string {
  switch (asset.kind) {
    case 'target':
      return 'the target';
    case 'owner':
      return asset.name;
    case 'hosts':
      return 'the nodes';
    case 'accounts':
      return `the service accounts ${scopeOf(asset.namespace)}`;
    case 'pods':
      return `the pods ${scopeOf(asset.namespace)}`;
    case 'role':
      return `${asset.name ?? 'any role'} ${scopeOf(asset.namespace)}`;
    default:
      return label(asset);
  }
}
