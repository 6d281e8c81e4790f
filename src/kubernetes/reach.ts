import type { Cluster, RbacRole } from './cluster.js';
import { ControlGraph, inSlices, type Vertex } from './graph.js';
import {
  ACCOUNTS,
  ANONYMOUS,
  AUTHENTICATED,
  EVERYWHERE,
  group,
  MASTERS,
  NODES,
  rbacGroupsOf,
  serviceAccountOf,
  user,
} from './names.js';
import type { Owner } from './owners.js';
import { type Asset, HOSTS, ownerAsset, ownerRoutes, type RbacRoute, ROUTES, TARGET } from './routes.js';
import { granted, selects } from './rules.js';
import type { RbacConfiguration, Target } from './settings.js';

export interface AccessQuery {
  target: Target;
  adapter: string;
  proposers: string[];
  configuration: RbacConfiguration;
}

/** The routes that a role's rules open, and the roles that it aggregates, wherever it is bound. */
type RoleSummary = { openings: { route: RbacRoute; names?: string[]; text: string }[]; parts: RbacRole[] };

const ANY_ROLE: RbacRole = { id: '', rules: [{ verbs: ['*'], apiGroups: ['*'], resources: ['*'] }] };

/** Finds everything that leads to the target, the adapter or an administrator, by chains of any length. */
export async function controlGraphOf(cluster: Cluster, owners: Owner[], query: AccessQuery): Promise<ControlGraph> {
  const { adapter, proposers, configuration } = query;
  const { users, groups } = configuration.administrators;
  const goals = [TARGET, ...[adapter, ...users].map(user), ...[MASTERS, NODES, ...groups].map(group)];
  const graph = new ControlGraph();
  for (const asset of [...goals, ...proposers.map(user)]) graph.vertex(asset);

  for (const owner of owners) graph.link(ownerAsset(owner), TARGET, { text: `owns ${owner.owns}, and so leads to` });

  const links = new Links(graph, cluster, query, [...ROUTES, ...ownerRoutes(owners)]);
  await inSlices(cluster.roles, (role) => links.learn(role));
  await inSlices(cluster.bindings, ({ id, namespace, role, subjects }) => {
    if (links.leadsNowhere(role, namespace)) return;
    const step = { text: `by ${id} holds`, binding: id };
    for (const subject of subjects) graph.link(subject, { kind: 'role', namespace, name: role }, step);
  });
  if (configuration.adapter_namespace) {
    const accounts: Asset = { kind: 'accounts', namespace: configuration.adapter_namespace };
    graph.link(accounts, user(adapter), { text: 'live beside the credential of' });
  }
  // Each new vertex joins the end of this iteration.
  await inSlices(graph.vertices.values(), ({ asset }) => links.expand(asset));
  await graph.search(goals);
  return graph;
}

/** What control of each kind of asset brings with it. */
class Links {
  readonly #roles = new Map<string, RbacRole>();
  readonly #clusterRoles: RbacRole[] = [];
  readonly #summaries = new Map<RbacRole, RoleSummary>();

  constructor(
    private readonly graph: ControlGraph,
    private readonly cluster: Cluster,
    private readonly query: AccessQuery,
    private readonly routes: RbacRoute[],
  ) {}

  learn(role: RbacRole): void {
    this.#roles.set(role.id, role);
    if (role.labels) this.#clusterRoles.push(role);
  }

  /** True of most bindings, which then cost no memory. */
  leadsNowhere(id: string, namespace: string): boolean {
    const role = this.#roles.get(id);
    if (!role) return true;
    const { openings, parts } = this.#summarize(role);
    const { target } = this.query;
    return (
      parts.length === 0 && openings.every(({ route, names }) => !route.gains({ namespace, names }, target).length)
    );
  }

  expand(asset: Asset): void {
    const { memberships, pods_confined } = this.query.configuration;
    const leadsTo = (to: Asset, text: string, more = {}) => this.graph.link(asset, to, { text, ...more });
    const partOf = (namespace: string, text: string) =>
      this.graph.link({ kind: 'accounts', namespace }, asset, { text });

    switch (asset.kind) {
      case 'user': {
        for (const name of rbacGroupsOf(asset.name, memberships)) leadsTo(group(name), 'is in', { membership: true });
        const namespace = serviceAccountOf(asset.name)?.namespace;
        if (namespace) partOf(namespace, 'include');
        break;
      }
      case 'group':
        if (asset.name === AUTHENTICATED) leadsTo(user(ANONYMOUS), 'can act as', { membership: true });
        if (asset.name.startsWith(`${ACCOUNTS}:`)) partOf(asset.name.slice(ACCOUNTS.length + 1), 'are in');
        break;
      case 'accounts':
        for (const name of [ACCOUNTS, AUTHENTICATED]) leadsTo(group(name), 'are in');
        if (asset.namespace !== EVERYWHERE) partOf(EVERYWHERE, 'include');
        break;
      case 'pods':
        // A pod with the target's labels is adopted, and one of the target's own is deleted to make room for it.
        if ([EVERYWHERE, this.query.target.namespace].includes(asset.namespace)) {
          leadsTo(TARGET, 'include, or can displace, those of');
        }
        leadsTo({ kind: 'accounts', namespace: asset.namespace }, 'can run as');
        if (!this.cluster.confined.has(asset.namespace)) leadsTo(HOSTS, 'are not held by Pod Security, and can take');
        break;
      case 'hosts':
        if (!pods_confined) leadsTo(group(NODES), 'hold the credentials of');
        break;
      case 'role': {
        const role = asset.name ? this.#roles.get(asset.name) : ANY_ROLE;
        if (role) this.#expandRole(asset, role);
      }
    }
  }

  #expandRole(asset: Asset & { kind: 'role' }, role: RbacRole): void {
    const { namespace } = asset;
    const { openings, parts } = this.#summarize(role);
    const linked = new Set<Vertex>();
    for (const { route, names, text } of openings) {
      for (const gain of route.gains({ namespace, names }, this.query.target)) {
        const vertex = this.graph.vertex(gain);
        if (!linked.has(vertex)) this.graph.link(asset, gain, { text, code: route.code });
        linked.add(vertex);
      }
    }
    for (const { id } of parts) this.graph.link(asset, { kind: 'role', namespace, name: id }, { text: 'aggregates' });
  }

  #summarize(role: RbacRole): RoleSummary {
    const known = this.#summaries.get(role);
    if (known) return known;
    const openings = this.routes.flatMap((route) =>
      role.rules.flatMap((rule) => {
        const what = granted(rule, route.permission);
        const names = rule.resourceNames?.length ? rule.resourceNames : undefined;
        return what ? [{ route, names, text: `can ${what}, and so reach` }] : [];
      }),
    );
    // The controller that copies an aggregated role's rules may lag, so its selectors are followed here as well.
    const parts = (role.selectors ?? []).flatMap((selector) =>
      this.#clusterRoles.filter(({ labels }) => labels && selects(selector, labels)),
    );
    this.#summaries.set(role, { openings, parts });
    return { openings, parts };
  }
}
