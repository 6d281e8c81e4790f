import { readBounded } from '../documents/files.js';
import { type Governance, governingRules } from '../documents/governance.js';
import type { Model } from '../documents/models.js';
import { domainSamples } from '../documents/reader.js';
import { readMessage } from '../documents/smime.js';
import { parseXml, textOf, type XmlElement } from '../documents/xml.js';
import type { Representatives } from './names.js';

export interface Weakening {
  domain: number;
  topic?: string;
  line: number;
  what: string;
}

/** Where `next` covers a domain or topic that `old` shut out, or protects one less. Both follow the schema. */
export function weakeningsOf(old: Governance, next: Governance, model: Model, names: Representatives): Weakening[] {
  const rules = [old, next].flatMap(({ readings }) => readings[model.name]);
  const expressions = rules.flatMap(({ topics }) => topics.map(({ expression }) => [expression]));
  const before = elementsOf(old, model);
  const after = elementsOf(next, model);
  const found = new Map<string, Weakening>();
  const compare = (was: object | undefined, is: { line: number }, where: { domain: number; topic?: string }) => {
    const subject = where.topic ? `${where.topic} in domain ${where.domain}` : `domain ${where.domain}`;
    const add = (line: number, what: string, key: string): void => {
      if (!found.has(key)) found.set(key, { ...where, line, what });
    };
    if (!was) {
      add(is.line, `governance now admits ${subject}`, `${is.line}`);
      return;
    }
    for (const setting of after.get(is)?.children ?? []) {
      const earlier = before.get(was)?.children.find(({ name }) => name === setting.name) as XmlElement;
      if (safeguardsOf(earlier).every((safeguard) => safeguardsOf(setting).includes(safeguard))) continue;
      const what = `${setting.name} goes from ${textOf(earlier)} to ${textOf(setting)} for ${subject}`;
      add(setting.line, what, `${setting.line} ${setting.name}`);
    }
  };
  const topics = names.of('topic', expressions, model.globs, next.file);
  for (const domain of domainSamples(rules.map(({ domains }) => domains))) {
    for (const topic of topics) {
      const was = governingRules(old, domain, topic, model);
      const is = governingRules(next, domain, topic, model);
      if (is.domainRule) compare(was.domainRule, is.domainRule, { domain });
      if (is.topicRule && was.domainRule) compare(was.topicRule, is.topicRule, { domain, topic });
    }
  }
  return [...found.values()];
}

/** Each rule's element, which also has the settings that the evaluator has no use for. */
function elementsOf({ file, readings }: Governance, model: Model): Map<object, XmlElement | undefined> {
  const { xml, firstLine } = readMessage(readBounded(file), file);
  const sections = parseXml(xml, file, firstLine).children[0]?.children ?? [];
  const elements = new Map<object, XmlElement | undefined>();
  for (const [index, rule] of readings[model.name].entries()) {
    elements.set(rule, sections[index]);
    for (const [at, topic] of rule.topics.entries())
      elements.set(topic, sections[index]?.children.at(-1)?.children[at]);
  }
  return elements;
}

function safeguardsOf(setting: XmlElement): string[] {
  const value = textOf(setting).toUpperCase();
  if (setting.name.startsWith('enable_')) return /^(TRUE|1)$/.test(value) ? ['on'] : [];
  if (setting.name.startsWith('allow_')) return /^(FALSE|0)$/.test(value) ? ['off'] : [];
  if (!setting.name.endsWith('_kind')) return [];
  return value.replace('ENCRYPT', 'ENCRYPT SIGN').match(/ENCRYPT|SIGN|ORIGIN/g) ?? [];
}
