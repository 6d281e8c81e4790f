import type { Static, TSchema } from '@sinclair/typebox';
import type { Boundary } from '../core/manifest/schema.js';
import { closed, mapOf, problemsIn, Type } from '../core/validator.js';
import { ACCOUNTS, ANONYMOUS, AUTHENTICATED, UNAUTHENTICATED } from './names.js';

export const TARGET_KIND = 'kubernetes_scale';

/** A Deployment. */
export interface Target {
  namespace: string;
  name: string;
}

const Text = Type.String({ minLength: 1 });
const Names = Type.Array(Text, { default: [] });
const Namespace = Type.String({ pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$' });
const connection = { kubeconfig: Text, timeout_ms: Type.Integer({ minimum: 1, maximum: 600_000, default: 10_000 }) };

const TargetSchema = Type.Object({
  namespace: Namespace,
  resource: Type.String({ pattern: '^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$' }),
  options: closed(connection),
});

const ConfigurationSchema = closed({
  ...connection,
  administrators: closed({ users: Names, groups: Names }, { default: {} }),
  memberships: mapOf(Type.Array(Text), { default: {} }),
  adapter_namespace: Type.Optional(Namespace),
  pods_confined: Type.Boolean({ default: false }),
});

export type RbacConfiguration = Static<typeof ConfigurationSchema>;

/** A copy with defaults applied. It may be used only if there are no problems. */
function check<T extends TSchema>(schema: T, input: unknown, place: string): { value: Static<T>; problems: string[] } {
  const value = structuredClone(input);
  const problems = problemsIn(value, schema).map(({ path, message }) => `${[place, ...path].join('.')}: ${message}`);
  return { value, problems };
}

export function readTarget(boundary: Boundary): {
  target: Target;
  options: Static<typeof TargetSchema>['options'];
  problems: string[];
} {
  const { value, problems } = check(TargetSchema, boundary.target, 'target');
  const target: Target = { namespace: value.namespace, name: value.resource };
  return { target, options: value.options, problems };
}

export function readConfiguration(input: unknown): { configuration: RbacConfiguration; problems: string[] } {
  const { value: configuration, problems } = check(ConfigurationSchema, input, 'configuration');
  if (problems.length > 0) return { configuration, problems };
  const { users, groups } = configuration.administrators;
  const crowds = [...users, ...groups].filter((it) =>
    [ACCOUNTS, ANONYMOUS, AUTHENTICATED, UNAUTHENTICATED].includes(it),
  );
  return { configuration, problems: crowds.map((it) => `configuration.administrators: ${it} is everyone. Remove it.`) };
}
