import { applyGrant, governanceVerdict, type Verdict } from '../documents/evaluate.js';
import { isLiteral } from '../documents/glob.js';
import type { Governance } from '../documents/governance.js';
import { MODELS, type ModelName } from '../documents/models.js';
import { allGrants, type DdsOperation, type Permissions } from '../documents/permissions.js';
import type { Topics } from '../grants.js';
import { type Holding, Holdings } from './holdings.js';
import type { Enclave, Keystore } from './keystore.js';
import { memo } from './memo.js';

/** How one enclave gets at one DDS topic. */
export interface TopicRoute {
  enclave: Enclave;
  topic: string;
  /** The models that allow it, each with its deciding rule. */
  verdicts: Partial<Record<ModelName, Verdict>>;
  /** The first of those, or the first that needs no borrowing. */
  verdict: Verdict;
  /** The subject whose grant it must present. */
  borrowedFrom?: string;
}

type Side = keyof Topics;
const OPERATIONS: Record<Side, DdsOperation[]> = { publish: ['publish'], subscribe: ['subscribe', 'relay'] };

/** What a keystore's documents name, in any domain. */
class Index {
  readonly holdings: Holdings;
  readonly byTopic = new Map<string, Set<Permissions>>();
  /** Documents with a wildcard or a default of ALLOW, which any topic may match. */
  readonly broad = new Set<Permissions>();

  constructor(keystore: Keystore) {
    this.holdings = new Holdings(keystore);
    for (const document of keystore.permissions) {
      for (const { rules, defaultAllow } of allGrants(document)) {
        if (defaultAllow) this.broad.add(document);
        for (const { pattern } of rules.flatMap(({ criteria }) => criteria).flatMap(({ topics }) => topics)) {
          if (isLiteral(pattern)) memo(this.byTopic, pattern, () => new Set()).add(document);
          else this.broad.add(document);
        }
      }
    }
  }
}

/** Answers "who can get at this topic?" for one keystore and domain, from an index that all its proofs share. */
export class Reach {
  readonly governances: Governance[];
  private readonly granted = new Map<string, Map<string, TopicRoute>>();

  constructor(
    readonly keystore: Keystore,
    readonly domain: number,
    private readonly index = new Index(keystore),
  ) {
    const all = [keystore, ...keystore.enclaves.values()].flatMap(({ governance }) => governance ?? []);
    this.governances = [...new Set(all)];
  }

  inDomain(domain: number): Reach {
    return new Reach(this.keystore, domain, this.index);
  }

  /** Those of these enclaves that the keystore has. */
  enclaves(names: Iterable<string>): Enclave[] {
    return [...new Set(names)].flatMap((name) => this.keystore.enclaves.get(name) ?? []);
  }

  /** Everyone whom a peer under one of these governances accepts, by name. */
  routes(side: Side, topic: string, governances = this.governances): Map<string, TopicRoute> {
    const granted = memo(this.granted, `${side} ${topic}`, () => this.byGrant(side, topic));
    const open = governances.flatMap((governance) => this.openings(governance, side, topic));
    if (!open[0]) return granted;
    const verdicts = Object.fromEntries(open);
    const [, verdict] = open[0];
    const routes = new Map(granted);
    for (const enclave of this.keystore.enclaves.values()) {
      const own = granted.get(enclave.name)?.verdicts;
      routes.set(enclave.name, { enclave, topic, verdicts: { ...own, ...verdicts }, verdict });
    }
    return routes;
  }

  /** Whether one enclave is among `routes`, without finding the others. */
  verdictFor(name: string, side: Side, topic: string): Verdict | undefined {
    for (const holding of this.index.holdings.heldBy(name)) {
      const verdict = this.allows(holding, side, topic);
      if (verdict) return verdict;
    }
    return this.governances.flatMap((governance) => this.openings(governance, side, topic))[0]?.[1];
  }

  /** The enclaves that can subscribe, by a grant or under their own governance. */
  receivers(topic: string): Enclave[] {
    const open = new Set(this.governances.filter((each) => this.openings(each, 'subscribe', topic).length > 0));
    const granted = [...this.routes('subscribe', topic, []).values()].map(({ enclave }) => enclave);
    if (open.size === 0) return granted;
    const ungoverned = [...this.keystore.enclaves.values()].filter(
      ({ governance }) => governance && open.has(governance),
    );
    return [...new Set([...granted, ...ungoverned])];
  }

  /** Patterns that between them cover every topic that an enclave can get at. */
  patternsOf(name: string, side: Side): string[] {
    return [...new Set(this.listsOf(name, side, true).flat())];
  }

  /** Whether an enclave can get at a topic depends only on which of these lists match it. */
  listsOf(name: string, side: Side, allowingOnly = false): string[][] {
    const rules = this.governances
      .flatMap(({ readings }) => Object.values(readings).flat())
      .flatMap(({ topics }) => topics);
    const open = rules.filter((rule) => !(side === 'publish' ? rule.writeControl : rule.readControl).value);
    const lists = (allowingOnly ? open : rules).map(({ expression }) => [expression]);
    for (const grant of new Set(this.index.holdings.heldBy(name).map(({ grant }) => grant))) {
      if (grant.defaultAllow) lists.push(['*']);
      const blocks = grant.rules.flatMap(({ allow, criteria }) => (allow || !allowingOnly ? criteria : []));
      for (const { operation, topics } of blocks) {
        if (OPERATIONS[side].includes(operation)) lists.push(topics.map(({ pattern }) => pattern));
      }
    }
    return lists;
  }

  /** The models under which a governance allows this to everyone, whatever their grants. */
  private openings(governance: Governance, operation: Side, topic: string): [ModelName, Verdict][] {
    return MODELS.flatMap((model) => {
      const verdict = governanceVerdict(governance, { operation, topic, domain: this.domain }, model);
      return verdict?.allowed ? [[model.name, verdict]] : [];
    });
  }

  private byGrant(side: Side, topic: string): Map<string, TopicRoute> {
    const routes = new Map<string, TopicRoute>();
    for (const document of new Set([...(this.index.byTopic.get(topic) ?? []), ...this.index.broad])) {
      for (const holding of this.index.holdings.of(document)) {
        const verdict = this.allows(holding, side, topic);
        if (!verdict) continue;
        const { enclave, grant, model, borrowed } = holding;
        const found = { verdict, borrowedFrom: borrowed ? grant.subject : undefined };
        const route = memo(routes, enclave.name, () => ({ enclave, topic, verdicts: {}, ...found }));
        if (route.borrowedFrom && !borrowed) Object.assign(route, found);
        if (!borrowed || !route.verdicts[model.name]) route.verdicts[model.name] = verdict;
      }
    }
    return routes;
  }

  private allows({ document, grant, model }: Holding, side: Side, topic: string): Verdict | undefined {
    for (const operation of OPERATIONS[side]) {
      const ruling = applyGrant(grant, { operation, topic, domain: this.domain, partitions: 'any' }, model);
      if (ruling.allowed) return { file: document.file, ...ruling };
    }
    return undefined;
  }
}
