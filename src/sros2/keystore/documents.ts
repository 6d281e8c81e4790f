import { Builder } from 'xml2js';
import type { Grants, Topics } from '../grants.js';
import { defaultValidity, type Validity } from './certificates.js';

/** An allow or deny rule of a grant. */
export interface AccessRule extends Topics {
  allow: boolean;
}

const builder = new Builder({ xmldec: { version: '1.0', encoding: 'UTF-8' } });
const xml = (dds: object): string => `${builder.buildObject({ dds })}\n`;
const date = (value: Date): string => value.toISOString().slice(0, 19);

function rule({ publish, subscribe }: Topics, domain: number): object {
  const section = (name: string, topics: string[]) =>
    topics.length > 0 && { [name]: { topics: { topic: [...new Set(topics)].sort() } } };
  return { domains: { id: domain }, ...section('publish', publish), ...section('subscribe', subscribe) };
}

/** The rules as `ros2 security` orders them: what is denied, and then what is allowed. */
export function plainRules({ deny, publish, subscribe }: Grants): AccessRule[] {
  return [...(deny ? [{ allow: false, ...deny }] : []), { allow: true, publish, subscribe }];
}

/** A permissions document with one grant, for a subject such as `CN=/planner`. */
export function permissionsXml(subject: string, grants: Grants, domain: number, validity = defaultValidity()): string {
  return rulesXml(subject, plainRules(grants), domain, validity);
}

/** The same, from rules in any order. */
export function rulesXml(subject: string, rules: AccessRule[], domain: number, validity: Validity): string {
  // The builder would put elements of one name together, so each rule has a number until the text is built.
  const numbered = rules.map((each, index) => [`${each.allow ? 'allow' : 'deny'}_rule.${index}`, rule(each, domain)]);
  const grant = {
    $: { name: subject.replace(/^CN=/, '') },
    subject_name: subject,
    validity: { not_before: date(validity.notBefore), not_after: date(validity.notAfter) },
    ...Object.fromEntries(numbered),
    default: 'DENY',
  };
  return xml({ permissions: { grant } }).replace(/_rule\.\d+>/g, '_rule>');
}

/** Governance that controls and encrypts every topic. Origin authentication keeps a reader from posing as its writer. */
export function governanceXml(domain: number): string {
  const topic_rule = {
    topic_expression: '*',
    enable_discovery_protection: true,
    enable_liveliness_protection: true,
    enable_read_access_control: true,
    enable_write_access_control: true,
    metadata_protection_kind: 'ENCRYPT_WITH_ORIGIN_AUTHENTICATION',
    data_protection_kind: 'ENCRYPT',
  };
  const domain_rule = {
    domains: { id: domain },
    allow_unauthenticated_participants: false,
    enable_join_access_control: true,
    discovery_protection_kind: 'ENCRYPT',
    liveliness_protection_kind: 'ENCRYPT',
    rtps_protection_kind: 'SIGN',
    topic_access_rules: { topic_rule },
  };
  return xml({ domain_access_rules: { domain_rule } });
}
