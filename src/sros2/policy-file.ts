import { globProblem } from './documents/glob.js';
import { textOf } from './documents/xml.js';
import { DISCOVERY_TOPIC, ddsTopics, type Grants, isEnclaveName, OPERATIONS, SIDES, type Topics } from './grants.js';
import type { Medium } from './names.js';
import { type Element, faultAt, readWithIncludes } from './xinclude.js';

/** One DDS topic expression that a policy allows or denies, and where it says so. */
export interface PolicyEntry {
  allow: boolean;
  operation: keyof Topics;
  pattern: string;
  file: string;
  line: number;
}

/** A denying entry beats every allowing one, whatever their order. */
export interface PolicyEnclave {
  path: string;
  file: string;
  line: number;
  entries: PolicyEntry[];
}

/** Reads an SROS 2 policy, and translates it to DDS topics as `ros2 security` does. */
export function readPolicyFile(path: string): PolicyEnclave[] {
  const root = readWithIncludes(path);
  if (root.name !== 'policy') throw faultAt(root, `it is not an SROS 2 policy: expected <policy>, not <${root.name}>`);
  const enclaves = new Map<string, PolicyEnclave>();
  const add = (at: Element, name: string, entries: PolicyEntry[]) => {
    if (!isEnclaveName(name)) throw faultAt(at, `"${name}" is no enclave path; write it like /robot/planner`);
    const first = enclaves.get(name);
    if (first) throw faultAt(at, `${name} is also defined at ${first.file}:${first.line}; merge the two`);
    const place = { file: at.file, line: at.line };
    const discovery = SIDES.map((operation) => ({ allow: true, operation, pattern: DISCOVERY_TOPIC, ...place }));
    enclaves.set(name, { path: name, ...place, entries: [...entries, ...discovery] });
  };
  const profilesIn = (list: Element) =>
    childrenOf(list, 'profile', 'metadata').filter(({ name }) => name === 'profile');

  for (const section of childrenOf(root, 'enclaves', 'profiles')) {
    if (section.name === 'profiles') {
      // Before enclaves existed, each node had keys of its own.
      for (const profile of profilesIn(section))
        add(profile, qualified('~', profile), entriesOf(profile, withTildeSlash));
      continue;
    }
    for (const enclave of childrenOf(section, 'enclave')) {
      const profiles = childrenOf(enclave, 'profiles').flatMap(profilesIn);
      const entries = profiles.flatMap((profile) => entriesOf(profile));
      add(enclave, required(enclave, 'path'), entries);
    }
  }
  return [...enclaves.values()];
}

export function grantsOfPolicy(policy: PolicyEnclave[]): Record<string, Grants> {
  const topics = (entries: PolicyEntry[], allow: boolean): Topics => {
    const patterns = (side: keyof Topics) =>
      entries.filter((entry) => entry.allow === allow && entry.operation === side).map(({ pattern }) => pattern);
    return { publish: patterns('publish'), subscribe: patterns('subscribe') };
  };
  return Object.fromEntries(
    policy.map(({ path, entries }) => {
      const deny = entries.some(({ allow }) => !allow) && { deny: topics(entries, false) };
      return [path, { ...topics(entries, true), ...deny }];
    }),
  );
}

/** Up to ROS 2 Dashing, a policy wrote `~/name` as `~name`. */
function withTildeSlash(name: string): string {
  return name.replace(/^~(?=[^/])/, '~/');
}

function entriesOf(profile: Element, respell = (name: string) => name): PolicyEntry[] {
  const entries: PolicyEntry[] = [];
  for (const list of childrenOf(profile, 'topics', 'services', 'actions')) {
    const medium = list.name.slice(0, -1) as Medium;
    for (const [attribute, qualifier] of Object.entries(list.attributes)) {
      if (attribute.startsWith('xml')) continue;
      const operations = Object.values(OPERATIONS[medium]);
      const operation = operations.find((each) => each === attribute);
      if (!operation) throw faultAt(list, `<${list.name}> takes ${operations.join(' and ')}, not ${attribute}`);
      if (qualifier !== 'ALLOW' && qualifier !== 'DENY') throw faultAt(list, `${attribute} must be ALLOW or DENY`);
      for (const item of childrenOf(list, medium)) {
        const name = textOf(item);
        if (!name || item.children.length > 0) throw faultAt(item, `<${medium}> must hold a name and nothing else`);
        const topics = ddsTopics(operation, qualified(respell(name), profile));
        entries.push(...entriesFor(item, topics, qualifier === 'ALLOW'));
      }
    }
  }
  return entries;
}

function entriesFor(item: Element, topics: Topics, allow: boolean): PolicyEntry[] {
  return SIDES.flatMap((operation) =>
    topics[operation].map((pattern) => {
      const problem = /[^!-~]/.test(pattern) ? 'a name must be ASCII without spaces' : globProblem(pattern);
      if (problem) throw faultAt(item, problem);
      return { allow, operation, pattern, file: item.file, line: item.line };
    }),
  );
}

function qualified(name: string, profile: Element): string {
  const namespace = required(profile, 'ns').replace(/\/?$/, '/');
  if (!namespace.startsWith('/')) throw faultAt(profile, 'ns must start with /');
  if (name.startsWith('/')) return name;
  return namespace + (name.startsWith('~') ? required(profile, 'node') + name.slice(1) : name);
}

function required(element: Element, attribute: string): string {
  const value = element.attributes[attribute];
  if (value === undefined) throw faultAt(element, `<${element.name}> needs the attribute ${attribute}`);
  return value;
}

/** Anything unknown is refused, since skipping it could drop a DENY. */
function childrenOf(parent: Element, ...names: string[]): Element[] {
  const stray = parent.children.find(({ name }) => !names.includes(name));
  if (!stray && !textOf(parent)) return parent.children;
  const hint = stray?.name.endsWith('include') ? '; declare xmlns:xi="http://www.w3.org/2001/XInclude"' : '';
  const found = stray ? `<${stray.name}>` : 'text';
  throw faultAt(stray ?? parent, `<${parent.name}> holds <${names.join('> or <')}>, not ${found}${hint}`);
}
