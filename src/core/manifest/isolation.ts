import type { Problem } from '../validator.js';
import { partiesOf } from './parties.js';
import type { Manifest } from './schema.js';

/** Credentials are identity: whoever shares them with another party is that party. */
export function* isolationProblems(manifest: Manifest): Generator<Problem> {
  const holders = new Map<string, string>();
  const hold = (credentials: string | undefined, holder: string): void => {
    if (credentials) holders.set(credentials, holder);
  };
  hold(manifest.runtime.identity, 'the runtime');
  hold(manifest.isolation[manifest.runtime.isolation ?? '']?.credentials, 'the runtime');
  for (const { adapter } of manifest.execution_boundaries) {
    hold(adapter.identity, `adapter "${adapter.id}"`);
    hold(manifest.isolation[adapter.isolation]?.credentials, `adapter "${adapter.id}"`);
  }
  for (const { id, isolation } of partiesOf(manifest)) {
    const holder = holders.get(isolation.credentials);
    if (holder) {
      const message = `it shares the credentials "${isolation.credentials}" with ${holder}; give it its own`;
      yield { path: ['proposers', id, 'isolation'], message };
    }
    hold(isolation.credentials, `proposer "${id}"`);
  }
}

/** Warns of an isolation entry that repeats another, or that several tenants or effect tiers share. */
export function* isolationWarnings(manifest: Manifest): Generator<Problem> {
  const seen = new Map<string, string>();
  for (const [name, { compute, credentials, secret_store }] of Object.entries(manifest.isolation)) {
    const path = ['isolation', name];
    const reach = JSON.stringify([compute, credentials, secret_store]);
    if (seen.has(reach)) {
      yield { path, message: `it is identical to "${seen.get(reach)}", so it isolates nothing; merge the two` };
    }
    seen.set(reach, name);

    const served = manifest.execution_boundaries.filter(({ adapter }) => adapter.isolation === name);
    const kinds = served.flatMap(({ action_kinds }) => action_kinds);
    const users = Object.values(manifest.proposers).filter(
      ({ isolation, actions }) => isolation === name || actions.some((kind) => kinds.includes(kind)),
    );
    const spans = {
      tenants: new Set(users.map(({ tenant }) => tenant)),
      'effect tiers': new Set(kinds.map((kind) => manifest.actions[kind]?.effect_tier)),
    };
    for (const [what, values] of Object.entries(spans)) {
      if (values.size > 1) yield { path, message: `it is shared across ${what} (${[...values].join(', ')}); split it` };
    }
  }
}
