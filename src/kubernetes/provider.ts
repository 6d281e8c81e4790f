import { resolve } from 'node:path';
import type { Provider, Subject, Validation } from '../core/boundary/provider.js';
import { InterlockError } from '../core/errors.js';
import { partiesOf } from '../core/manifest/parties.js';
import { Api } from './api.js';
import { type Cluster, readCluster } from './cluster.js';
import { type Family, readFamily } from './family.js';
import { judge } from './judge.js';
import { Kubeconfig } from './kubeconfig.js';
import type { AccessQuery } from './reach.js';
import { type AccessReviews, reviewOwners, reviewTarget } from './reviews.js';
import { readConfiguration, readTarget, TARGET_KIND } from './settings.js';

/** Proves from a live API server that only the adapter, and declared administrators, can scale a Deployment. */
export function rbacProvider(dir: string): Provider {
  const kubeconfigs = new Map<string, Kubeconfig>();
  const closed = new AbortController();

  const validateConfiguration = ({ boundary, configuration }: Subject) => [
    ...readTarget(boundary).problems,
    ...readConfiguration(configuration).problems,
  ];

  async function prove(subject: Subject): Promise<Validation> {
    const { boundary, manifest } = subject;
    const problems = validateConfiguration(subject);
    if (problems.length > 0) throw new InterlockError('usage', `boundary ${boundary.id}: ${problems.join('; ')}`);

    const { target } = readTarget(boundary);
    const { configuration } = readConfiguration(subject.configuration);
    const proposers = [...new Set(partiesOf(manifest).map(({ isolation }) => isolation.credentials))];
    const query = { target, configuration, proposers, adapter: boundary.adapter.identity };

    const file = resolve(dir, configuration.kubeconfig);
    const kubeconfig = kubeconfigs.get(file) ?? new Kubeconfig(file);
    kubeconfigs.set(file, kubeconfig);
    const limits = { timeoutMs: configuration.timeout_ms, cancel: closed.signal };
    const { cluster, family, reviews } = await Api.session(kubeconfig, limits, (api) => gather(api, query));
    return judge(cluster, family, reviews, query);
  }

  return {
    id: 'builtin.kubernetes_rbac',
    version: 1,
    supports: (kind) => kind === TARGET_KIND,
    validateConfiguration,
    preflight: prove,
    attest: prove,
    close: () => closed.abort(),
  };
}

/** All that one proof asks of the API server. */
async function gather(
  api: Api,
  query: AccessQuery,
): Promise<{ cluster: Cluster; family: Family; reviews: AccessReviews }> {
  const [cluster, { adapter, others }] = await Promise.all([readCluster(api, query.target), reviewTarget(api, query)]);
  const family = await readFamily(api, query.target);
  const ofOwners = await reviewOwners(api, query, family.owners);
  return { cluster, family, reviews: { adapter, others: others.concat(ofOwners) } };
}
