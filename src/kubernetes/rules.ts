export interface PolicyRule {
  verbs: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
}

/** Any of these verbs on any of these resources, each written `resource` or `resource/subresource`. */
export interface RbacPermission {
  group: string;
  resources: string[];
  verbs: string[];
}

export interface Selector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

function covers(listed: string[] | undefined, wanted: string): boolean {
  return (listed ?? []).some((each) => each === wanted || each === '*');
}

/** The part of `permission` that a rule grants on some object, as "verb resource"; nothing if it grants none. */
export function granted(rule: PolicyRule, { group, resources, verbs }: RbacPermission): string | undefined {
  if (!covers(rule.apiGroups, group)) return undefined;
  const verb = verbs.find((each) => covers(rule.verbs, each));
  if (!verb) return undefined;
  const resource = resources.find(
    (each) => covers(rule.resources, each) || (each.includes('/') && covers(rule.resources, `*/${each.split('/')[1]}`)),
  );
  return resource && `${verb} ${resource}`;
}

/** Whether a label selector matches. An unknown operator matches, which can only add to a role. */
export function selects({ matchLabels = {}, matchExpressions = [] }: Selector, labels: Map<string, string>): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels.get(key) === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const listed = values.some((value) => labels.get(key) === value);
      return { In: listed, NotIn: !listed, Exists: labels.has(key), DoesNotExist: !labels.has(key) }[operator] ?? true;
    })
  );
}
