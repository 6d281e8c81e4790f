import { globMatches } from './glob.js';
import type { Model } from './models.js';
import {
  type DomainRanges,
  domainsText,
  grammarOf,
  inDomains,
  type ModelReader,
  type ModelReadings,
  readEach,
} from './reader.js';
import { DocumentError, parseXml, type XmlElement } from './xml.js';

/** A value, with the line to point at. One that is missing or misspelt takes its weakest meaning. */
export interface Setting<T> {
  value: T;
  line: number;
}

export interface TopicRule {
  line: number;
  expression: string;
  readControl: Setting<boolean>;
  writeControl: Setting<boolean>;
  metadataProtection: Setting<string>;
  dataProtection: Setting<string>;
}

export interface DomainRule {
  line: number;
  domains: DomainRanges;
  allowUnauthenticated: Setting<boolean>;
  joinControl: Setting<boolean>;
  topics: TopicRule[];
}

export type Governance = ModelReadings<DomainRule[]>;

const GRAMMAR = grammarOf({
  dds: 'domain_access_rules',
  domain_access_rules: 'domain_rule+',
  domain_rule:
    'domains allow_unauthenticated_participants enable_join_access_control discovery_protection_kind ' +
    'liveliness_protection_kind rtps_protection_kind topic_access_rules',
  topic_access_rules: 'topic_rule+',
  topic_rule:
    'topic_expression enable_discovery_protection enable_liveliness_protection enable_read_access_control ' +
    'enable_write_access_control metadata_protection_kind data_protection_kind',
});

export function parseGovernance(xml: string, file: string, firstLine = 1): Governance {
  const root = parseXml(xml, file, firstLine);
  if (!root.children.some(({ name }) => name.toLowerCase() === 'domain_access_rules')) {
    throw new DocumentError(
      file,
      root.line,
      'it is not a DDS governance document: expected <dds><domain_access_rules>',
    );
  }
  return readEach(root, file, GRAMMAR, (reader) =>
    reader.all(reader.one(root, 'domain_access_rules'), 'domain_rule').map((rule) => ({
      line: rule.line,
      domains: reader.domains(rule),
      allowUnauthenticated: flag(reader, rule, 'allow_unauthenticated_participants', true),
      joinControl: flag(reader, rule, 'enable_join_access_control', false),
      topics: reader.all(reader.one(rule, 'topic_access_rules'), 'topic_rule').map((topic) => ({
        line: topic.line,
        expression: reader.pattern(reader.one(topic, 'topic_expression')),
        readControl: flag(reader, topic, 'enable_read_access_control', false),
        writeControl: flag(reader, topic, 'enable_write_access_control', false),
        metadataProtection: protection(reader, topic, 'metadata_protection_kind'),
        dataProtection: protection(reader, topic, 'data_protection_kind'),
      })),
    })),
  );
}

/** The first domain rule for a domain, and its first topic rule for a topic. */
export function governingRules(
  governance: Governance,
  domain: number,
  topic: string,
  model: Model,
): { domainRule?: DomainRule; topicRule?: TopicRule } {
  const domainRule = governance.readings[model.name].find(({ domains }) => inDomains(domains, domain));
  const topicRule = domainRule?.topics.find(
    ({ expression }) =>
      globMatches(expression, topic, model.globs) ||
      (model.governanceMatchesBothWays && globMatches(topic, expression, model.globs)),
  );
  return { domainRule, topicRule };
}

/** Such as `domain 0, only domain 12`. */
export function uncoveredDomain(governance: Governance, domain: number, model: Model): string {
  const covered = governance.readings[model.name].flatMap(({ domains }) => domains);
  return `domain ${domain}${covered.length > 0 ? `, only ${domainsText(covered)}` : ''}`;
}

function flag(reader: ModelReader, rule: XmlElement, name: string, weakest: boolean): Setting<boolean> {
  const { value, line } = choice(reader, rule, name, /^(true|false|1|0)$/i, 'true or false');
  return { value: value ? value === 'TRUE' || value === '1' : weakest, line };
}

function protection(reader: ModelReader, rule: XmlElement, name: string): Setting<string> {
  const kinds = /^(NONE|(SIGN|ENCRYPT)(_WITH_ORIGIN_AUTHENTICATION)?)$/i;
  const { value, line } = choice(reader, rule, name, kinds, 'a protection kind, such as ENCRYPT');
  return { value: value || 'NONE', line };
}

function choice(
  reader: ModelReader,
  rule: XmlElement,
  name: string,
  values: RegExp,
  expected: string,
): Setting<string> {
  const element = reader.one(rule, name);
  const text = reader.text(element).trim();
  if (element && !values.test(text)) reader.note(element, `<${name}> must be ${expected}`);
  return { value: values.test(text) ? text.toUpperCase() : '', line: (element ?? rule).line };
}
