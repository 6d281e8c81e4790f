/** How an autoscaler names what it scales, and how an object names its owner. */
export interface Reference {
  apiVersion?: string;
  kind: string;
  name: string;
}

/** Kubernetes' controllers resolve a kind as it is declared, and also in lower case. Other tools ignore its case. */
export const sameKind = (one: string, other: string): boolean => one.toLowerCase() === other.toLowerCase();

/**
 * Whether a reference may mean this object. Its `apiVersion` is not compared: the autoscaler ignores the version,
 * and the groups that serve a kind differ between releases.
 */
export function mayName(reference: Reference, object: { kind: string; resource: string; name: string }): boolean {
  const spellings = [object.kind, object.resource];
  return reference.name === object.name && spellings.some((spelling) => sameKind(spelling, reference.kind));
}

/** The API group of an `apiVersion`, and its path on the server. `v1` and `/v1` both mean the core group. */
export function locate(apiVersion: string): { group: string; path: string } {
  const slash = apiVersion.indexOf('/');
  const group = slash < 0 ? '' : apiVersion.slice(0, slash);
  const version = encodeURIComponent(apiVersion.slice(slash + 1));
  return { group, path: group ? `/apis/${encodeURIComponent(group)}/${version}` : `/api/${version}` };
}
