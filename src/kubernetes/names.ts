/** The namespace of a grant that holds in all of them, and on objects that have none. */
export const EVERYWHERE = '*';

export const ACCOUNTS = 'system:serviceaccounts';
export const AUTHENTICATED = 'system:authenticated';
export const UNAUTHENTICATED = 'system:unauthenticated';
export const ANONYMOUS = 'system:anonymous';
/** The API server lets these two groups act without any binding: the first always, the second on its own pods. */
export const MASTERS = 'system:masters';
export const NODES = 'system:nodes';

/** A user or a group. A service account is a user. */
export type RbacSubject = { kind: 'user' | 'group'; name: string };

export const user = (name: string): RbacSubject => ({ kind: 'user', name });
export const group = (name: string): RbacSubject => ({ kind: 'group', name });
export const account = (namespace: string, name: string): RbacSubject =>
  user(`system:serviceaccount:${namespace}:${name}`);
export const label = ({ kind, name }: RbacSubject): string => (kind === 'user' ? name : `group ${name}`);

export function serviceAccountOf(userName: string): { namespace: string; name: string } | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(userName) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** The groups that the API server gives a user, and those that the configuration says its credential carries. */
export function rbacGroupsOf(userName: string, memberships: Record<string, string[]>): string[] {
  if (userName === ANONYMOUS) return [UNAUTHENTICATED];
  const namespace = serviceAccountOf(userName)?.namespace;
  const declared = Object.hasOwn(memberships, userName) ? (memberships[userName] ?? []) : [];
  return [...(namespace ? [`${ACCOUNTS}:${namespace}`, ACCOUNTS] : []), ...declared, AUTHENTICATED];
}
