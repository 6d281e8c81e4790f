import { type DomainRanges, grammarOf, type ModelReader, type ModelReadings, readEach } from './reader.js';
import { DocumentError, parseXml, type XmlElement } from './xml.js';

export type DdsOperation = 'publish' | 'subscribe' | 'relay';

/** One `<publish>`, `<subscribe>` or `<relay>` block. */
export interface Criteria {
  operation: DdsOperation;
  /** `file` is there when an entry comes from another file than its document, as in a policy. */
  topics: { pattern: string; line: number; file?: string }[];
  /** Empty when it lists none. */
  partitions: string[];
  tagged: boolean;
}

export interface GrantRule {
  allow: boolean;
  line: number;
  domains: DomainRanges;
  criteria: Criteria[];
}

/** A date in milliseconds: `utc` honours its offset and `wall` drops it. Both are NaN when it is not a date. */
export interface Instant {
  utc: number;
  wall: number;
}

export interface Grant {
  line: number;
  subject: string;
  notBefore: Instant;
  notAfter: Instant;
  rules: GrantRule[];
  defaultAllow: boolean;
  defaultLine: number;
}

export type Permissions = ModelReadings<Grant[]>;

const USUAL_TIME = /^(.{19})(\.\d{1,12})?(Z|[+-]((0\d|1[01]):\d\d|12:00))?$/;
const RULE = 'domains (publish | subscribe | relay)*';
const CRITERIA = '(topics (partitions data_tags? | data_tags partitions?)? | partitions topics data_tags?)';
const GRAMMAR = grammarOf({
  dds: 'permissions',
  permissions: 'grant+',
  grant: 'subject_name validity (allow_rule | deny_rule)* default',
  validity: 'not_before not_after',
  allow_rule: RULE,
  deny_rule: RULE,
  publish: CRITERIA,
  subscribe: CRITERIA,
  relay: CRITERIA,
  topics: 'topic+',
  partitions: 'partition+',
});

export function parsePermissions(xml: string, file: string, firstLine = 1): Permissions {
  const root = parseXml(xml, file, firstLine);
  if (!root.children.some(({ name }) => name.toLowerCase() === 'permissions')) {
    throw new DocumentError(file, root.line, 'it is not a DDS permissions document: expected <dds><permissions>');
  }
  return readEach(root, file, GRAMMAR, (reader) =>
    reader.all(reader.one(root, 'permissions'), 'grant').map((grant) => readGrant(reader, grant)),
  );
}

/** The grants of a document under every model. Models that read it alike share theirs. */
export function allGrants({ readings }: Permissions): Grant[] {
  return [...new Set(Object.values(readings))].flat();
}

function readGrant(reader: ModelReader, grant: XmlElement): Grant {
  const validity = reader.one(grant, 'validity');
  const fallback = reader.one(grant, 'default');
  const action = reader.text(fallback);
  if (fallback && action !== 'ALLOW' && action !== 'DENY') reader.note(fallback, '<default> must be ALLOW or DENY');
  const rules: GrantRule[] = [];
  for (const element of grant.children) {
    const name = reader.nameOf(element);
    if (name === 'default' && reader.model.readsInOrder) break;
    if (name !== 'allow_rule' && name !== 'deny_rule') continue;
    const criteria = element.children.flatMap((block) => readCriteria(reader, block));
    rules.push({ allow: name === 'allow_rule', line: element.line, domains: reader.domains(element), criteria });
  }
  return {
    line: grant.line,
    subject: reader.text(reader.one(grant, 'subject_name')),
    notBefore: readStart(reader, reader.one(validity, 'not_before')),
    notAfter: readInstant(reader, reader.one(validity, 'not_after')),
    rules,
    defaultAllow: action === 'ALLOW',
    defaultLine: (fallback ?? grant).line,
  };
}

function readCriteria(reader: ModelReader, block: XmlElement): Criteria[] {
  const operation = reader.nameOf(block);
  if (operation !== 'publish' && operation !== 'subscribe' && operation !== 'relay') return [];
  const items = (name: string) =>
    reader
      .all(block, `${name}s`)
      .slice(reader.model.lastRepeatWins ? -1 : 0)
      .flatMap((list) => reader.all(list, name));
  const topics = items('topic').map((topic) => ({ pattern: reader.pattern(topic), line: topic.line }));
  const partitions = items('partition').map((partition) => reader.pattern(partition));
  if (topics.some(({ pattern }) => !pattern)) reader.note(block, 'an empty <topic> crashes Cyclone DDS');
  // An empty list is not the same as none: it matches no partition at all.
  if (partitions.length === 0 && reader.one(block, 'partitions')) return [];
  return [{ operation, topics, partitions, tagged: reader.all(block, 'data_tags').length > 0 }];
}

/** Cyclone DDS takes a start in any but the usual form to be long past. */
function readStart(reader: ModelReader, element: XmlElement | undefined): Instant {
  const start = readInstant(reader, element);
  const [, wall] = USUAL_TIME.exec(reader.text(element)) ?? [];
  const inRange = start.utc > 0 && start.wall >= 0 && start.wall < Date.UTC(2262, 3);
  if (wall && inRange && new Date(start.wall).toISOString().startsWith(wall)) return start;
  reader.ambiguous = true;
  return reader.model.ignoresOddStart ? { ...start, utc: -Infinity } : start;
}

function readInstant(reader: ModelReader, element: XmlElement | undefined): Instant {
  const parts = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d:\d\d)?(\.\d+)?(Z|[+-]\d\d:\d\d)?$/.exec(reader.text(element).trim());
  const [, day, time, fraction = '', offset = 'Z'] = parts ?? [];
  const wall = `${day}${time ?? 'T00:00:00'}`;
  const instant = { utc: Date.parse(`${wall}${fraction}${offset}`), wall: Date.parse(`${wall}Z`) };
  if (element && !(time && instant.utc >= 0 && instant.utc < Date.UTC(2262, 3))) {
    reader.note(element, `<${element.name}> must be a time from 1970 to 2261, such as 2030-01-31T00:00:00`);
  }
  return instant;
}
