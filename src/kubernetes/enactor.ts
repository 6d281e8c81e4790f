import { resolve } from 'node:path';
import { EnactmentFailure, type Enactor } from '../core/adapter/enactor.js';
import { InterlockError, messageOf } from '../core/errors.js';
import type { Boundary } from '../core/manifest/schema.js';
import { Api, ApiRefusal } from './api.js';
import { Kubeconfig } from './kubeconfig.js';
import { isCount } from './scale.js';
import { readTarget } from './settings.js';

type Self = { status?: { userInfo?: { username?: string } } };
// A count of zero is left out of the answer.
type Scale = { metadata: { resourceVersion: string }; spec: { replicas?: number } };

const REFUSALS: Record<number, string> = { 401: 'UNAUTHENTICATED', 403: 'FORBIDDEN', 404: 'TARGET_NOT_FOUND' };

/** Sets the replicas of one Deployment, through its scale subresource. */
export async function scaleEnactor(dir: string, boundary: Boundary): Promise<Enactor> {
  const { target, options, problems } = readTarget(boundary);
  if (problems.length > 0) throw new InterlockError('usage', `boundary ${boundary.id}: ${problems.join('; ')}`);
  const kubeconfig = new Kubeconfig(resolve(dir, options.kubeconfig));
  await kubeconfig.access(AbortSignal.timeout(options.timeout_ms));
  const path = `/apis/apps/v1/namespaces/${target.namespace}/deployments/${target.name}/scale`;

  async function scale(api: Api, replicas: number): Promise<{ replicas: number; resource_version: string }> {
    // The proof is about the adapter's identity, so no other is used, however the kubeconfig changes.
    const self = await api.call<Self>('POST', '/apis/authentication.k8s.io/v1/selfsubjectreviews', {});
    if (self.status?.userInfo?.username !== boundary.adapter.identity) throw new EnactmentFailure('WRONG_IDENTITY');

    const { metadata, spec } = await api.call<Scale>('PATCH', path, { spec: { replicas } }).catch((error) => {
      // Short of a refusal, the write may have happened.
      throw error instanceof ApiRefusal && error.status < 500 ? error : failure('OUTCOME_UNKNOWN', error);
    });
    const result = { replicas: spec.replicas ?? 0, resource_version: metadata.resourceVersion };
    if (result.replicas !== replicas) throw new EnactmentFailure('REPLICAS_ALTERED', result);
    return result;
  }

  let queue: Promise<unknown> = Promise.resolve();
  return {
    async enact({ replicas }, { signal }) {
      if (!isCount(replicas)) throw new EnactmentFailure('INVALID_REPLICAS');
      // Writes go in order, so an older count never lands on a newer one. The wait counts against the timeout.
      const earlier = queue;
      const done = Api.session(kubeconfig, { timeoutMs: options.timeout_ms, cancel: signal }, async (api) => {
        await earlier;
        return scale(api, replicas);
      });
      queue = Promise.allSettled([earlier, done]).then(() => {});
      return done.catch((error) => {
        if (error instanceof EnactmentFailure) throw error;
        const refused = error instanceof ApiRefusal && error.status < 500;
        throw failure(refused ? (REFUSALS[error.status] ?? 'API_REFUSED') : 'API_UNAVAILABLE', error);
      });
    },
  };
}

/** The cause goes to the adapter's log, and stays out of the receipt, which the proposer sees. */
function failure(reason: string, error: unknown): EnactmentFailure {
  return Object.assign(new EnactmentFailure(reason), { message: `${reason}: ${messageOf(error)}` });
}
