import type { Domain } from '../core/domain.js';
import { scaleEnactor } from './enactor.js';
import { rbacProvider } from './provider.js';
import { replicaCount, replicaLimits, SCALE, scaleSchema } from './scale.js';
import { TARGET_KIND } from './settings.js';

/** Governs the scale of Deployments. Kubeconfig paths in a manifest are relative to `dir`. */
export function kubernetesDomain(dir: string): Domain {
  return {
    providers: [rbacProvider(dir)],
    schema: (name) => (name === SCALE ? scaleSchema : undefined),
    transforms: [replicaLimits],
    validators: [replicaCount],
    enactor: async (boundary) => (boundary.target.kind === TARGET_KIND ? scaleEnactor(dir, boundary) : undefined),
  };
}
