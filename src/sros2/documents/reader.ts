import { globProblem, isLiteral } from './glob.js';
import { eachModel, type Model, type ModelName, SPEC } from './models.js';
import { DocumentError, textOf, type XmlElement, type XmlText } from './xml.js';

/** A place where a document leaves the schema, so that some DDS refuses it or reads it in its own way. */
export interface Irregularity {
  line: number;
  message: string;
}

/** A permissions or governance document, as each model reads it. */
export interface ModelReadings<T> {
  file: string;
  readings: Record<ModelName, T>;
  irregularities: Irregularity[];
}

/** Inclusive ranges of domain ids. */
export type DomainRanges = [number, number][];

/** For each element that has children: their names in order, each followed by a comma. */
export type Grammar = Map<string, { children: RegExp; expected: string }>;

const MAX_TEXT = 1024;
/** Characters from each pattern's first wildcard on, in all. They are what matching costs. */
const MAX_WILDCARD_TEXT = 200_000;

export function grammarOf(elements: Record<string, string>): Grammar {
  const all = { domains: '(id | id_range)+', id_range: '(min max? | max)', ...elements };
  const compile = (expected: string) => new RegExp(`^${expected.replace(/\w+/g, '(?:$&,)').replaceAll(' ', '')}$`);
  return new Map(Object.entries(all).map(([name, expected]) => [name, { children: compile(expected), expected }]));
}

export function inDomains(domains: DomainRanges, domain: number): boolean {
  return domains.some(([min, max]) => min <= domain && domain <= max);
}

/** One domain from each stretch that no range divides. */
export function domainSamples(all: DomainRanges[]): number[] {
  const edges = all.flat().flatMap(([min, max]) => [min, max + 1]);
  return [...new Set([0, ...edges])].filter(Number.isFinite).sort((a, b) => a - b);
}

/** Such as `domain 12` or `domains 1 to 3, 7`. */
export function domainsText(domains: DomainRanges): string {
  const joined: DomainRanges = [];
  for (const [min, max] of domains.toSorted(([one], [other]) => one - other)) {
    const last = joined.at(-1);
    if (last && min <= last[1] + 1) last[1] = Math.max(last[1], max);
    else joined.push([min, max]);
  }
  if (joined.length === 0) return 'no domain';
  const text = joined.map(rangeText).join(', ');
  return /\D/.test(text) ? `domains ${text}` : `domain ${text}`;
}

function rangeText([min, max]: DomainRanges[number]): string {
  if (min === max) return `${min}`;
  return max === Infinity ? `${min} and above` : `${min} to ${max}`;
}

/** Reads a document once for each model, or just once when nothing in it could make them differ. */
export function readEach<T>(
  root: XmlElement,
  file: string,
  grammar: Grammar,
  read: (reader: ModelReader) => T,
): ModelReadings<T> {
  const first = new ModelReader(file, SPEC);
  first.check(root, grammar);
  const reading = read(first);
  const same = !first.ambiguous && first.irregularities.length === 0;
  const readings = eachModel((model) => (same || model === first.model ? reading : read(new ModelReader(file, model))));
  return { file, readings, irregularities: first.irregularities };
}

/** Neither a comment nor white space that only lays the document out. */
function isContent({ kind, text, escaped }: XmlText): boolean {
  return escaped || kind === 'cdata' || (kind === 'text' && /[^\t\n ]/.test(text));
}

/** Takes values from elements the way one model does. It reads on where a DDS would give up, which can only widen. */
export class ModelReader {
  readonly irregularities: Irregularity[] = [];
  /** Something was read that another model may read differently. */
  ambiguous = false;
  private wildcardText = 0;

  constructor(
    readonly file: string,
    readonly model: Model,
  ) {}

  note({ line }: XmlElement, message: string): void {
    if (this.irregularities.length < 10) this.irregularities.push({ line, message });
  }

  check(element: XmlElement, grammar: Grammar): void {
    if (element.name === 'data_tags') return;
    const rule = grammar.get(element.name);
    let names = '';
    for (const child of element.children) names += `${child.name},`;
    const fits = rule ? rule.children.test(names) && textOf(element) === '' : names === '';
    if (!fits) {
      this.note(element, `<${element.name}> must hold ${rule?.expected ?? 'text'} and nothing else`);
    }
    for (const child of element.children) this.check(child, grammar);
  }

  nameOf({ name }: XmlElement): string {
    return this.model.foldsElementNames ? name.toLowerCase() : name;
  }

  all(parent: XmlElement | undefined, name: string): XmlElement[] {
    return parent?.children.filter((child) => this.nameOf(child) === name) ?? [];
  }

  one(parent: XmlElement | undefined, name: string): XmlElement | undefined {
    return this.all(parent, name).at(this.model.lastRepeatWins ? -1 : 0);
  }

  text(element: XmlElement | undefined): string {
    if (!element) return '';
    if (element.children.length > 0)
      throw new DocumentError(this.file, element.line, `<${element.name}> must hold text`);
    const joined = textOf(element);
    if (joined.length > MAX_TEXT)
      throw new DocumentError(this.file, element.line, `a value is longer than ${MAX_TEXT} characters`);
    if (element.parts.length === 1 && element.parts[0]?.text === joined) return joined;
    this.ambiguous = true;
    if (this.model.text === 'joined') return joined;
    return element.parts.find(isContent)?.text ?? '';
  }

  pattern(element: XmlElement | undefined): string {
    const pattern = this.text(element);
    if (!isLiteral(pattern)) this.wildcardText += pattern.length - pattern.search(/[*?[]/);
    const problem =
      this.wildcardText > MAX_WILDCARD_TEXT ? 'it has too many wildcard patterns; split it' : globProblem(pattern);
    if (problem) throw new DocumentError(this.file, element?.line ?? null, problem);
    return pattern;
  }

  domains(rule: XmlElement): DomainRanges {
    return (this.one(rule, 'domains')?.children ?? []).flatMap((element): DomainRanges => {
      if (this.nameOf(element) === 'id') return [[this.domain(element), this.domain(element)]];
      return this.nameOf(element) === 'id_range' ? [this.range(element)] : [];
    });
  }

  private range(element: XmlElement): DomainRanges[number] {
    const inOrder = element.children.slice(0, element.children[0]?.name === 'min' ? 2 : 1);
    const range = this.model.readsInOrder ? { ...element, children: inOrder } : element;
    const end = (name: string): number | undefined => {
      const child = this.one(range, name);
      return child && this.domain(child);
    };
    const min = end('min');
    const max = end('max');
    if (!max) this.ambiguous = true;
    if (min === undefined) this.note(element, 'an <id_range> without <min> crashes Cyclone DDS, also in a peer');
    const start = min ?? 0;
    const hasNoMax = max === undefined || (max === 0 && this.model.zeroMaxIsAbsent);
    if (!hasNoMax) return [start, max];
    return [start, this.model.openEndedRanges ? Infinity : start];
  }

  private domain(element: XmlElement): number {
    const text = this.text(element).trim();
    if (!/^\+?\d{1,9}$/.test(text))
      throw new DocumentError(this.file, element.line, 'a domain id must be a decimal number');
    if (!/^\+?0\d/.test(text)) return Number(text);
    this.ambiguous = true;
    return Number.parseInt(text, this.model.octalDomains ? 8 : 10);
  }
}
