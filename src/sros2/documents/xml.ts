import { createRequire } from 'node:module';
import { InterlockError, messageOf } from '../../core/errors.js';
import { parsePlainXml } from './plain-xml.js';

export const MAX_DOCUMENT_BYTES = 8 << 20;
const MAX_DEPTH = 32;

/** Text keeps its white space, and has its entities resolved. */
export interface XmlText {
  kind: 'text' | 'cdata' | 'comment';
  text: string;
  /** It was written with an entity, so even white space alone is not mere layout. */
  escaped?: true;
}

export interface XmlElement {
  name: string;
  attributes: Record<string, string>;
  line: number;
  children: XmlElement[];
  /** What lies between the children, in order. */
  parts: XmlText[];
}

/** A file that cannot be read, with the place. */
export class DocumentError extends InterlockError {
  constructor(
    readonly file: string,
    readonly line: number | null,
    readonly problem: string,
  ) {
    super('unreadable', `${file}${line ? `:${line}` : ''}: ${problem}`);
  }
}

type Parsed = Record<string | symbol, unknown>;
const ENTITIES: Record<string, string> = { lt: '<', gt: '>', amp: '&', apos: "'", quot: '"' };
const PART_KINDS: Record<string, XmlText['kind']> = { '#text': 'text', '#cdata': 'cdata', '#comment': 'comment' };
const FORBIDDEN = /[^\t\n\r -\uffff]/;

/** Reads a document and gives its root. `firstLine` is where it starts in `file`, for one inside an S/MIME message. */
export function parseXml(source: string, file: string, firstLine = 1): XmlElement {
  if (source.length > MAX_DOCUMENT_BYTES) throw new DocumentError(file, null, 'it is larger than 8 MB; split it');
  const text = source.replace(/\r\n?/g, '\n');
  const lineAt = lineCounter(text, firstLine);
  const refuse = (index: number, problem: string) => new DocumentError(file, lineAt(index), problem);
  if (FORBIDDEN.test(text)) throw refuse(text.search(FORBIDDEN), 'it holds a control character; save it as UTF-8 text');
  const plain = parsePlainXml(text, lineCounter(text, firstLine), MAX_DEPTH);
  if (plain) return plain;
  const declaration = text.search(/<!(?!--|\[CDATA\[)/);
  if (declaration >= 0) throw refuse(declaration, 'a DTD is not accepted; remove it');
  // Parsers disagree on where an odd one ends, and so on which elements follow it.
  const instruction = text.search(/<\?(?![\w-]+(\s+[\w-]+\s*=\s*("[^"<>]*"|'[^'<>]*')){0,9}\s*\?>)/);
  if (instruction >= 0) throw refuse(instruction, 'this processing instruction is not accepted; remove it');

  // The bundled build loads several times faster than the package's ES modules.
  const { XMLParser, XMLValidator }: typeof import('fast-xml-parser') = createRequire(import.meta.url)(
    'fast-xml-parser',
  );
  const checked = XMLValidator.validate(text);
  if (checked !== true) {
    const problem = `it is not well-formed XML: ${checked.err.msg.slice(0, 200)}`;
    throw new DocumentError(file, checked.err.line + firstLine - 1, problem);
  }
  const position = XMLParser.getMetaDataSymbol() as symbol;

  const fill = (parent: XmlElement, nodes: Parsed[], depth: number): XmlElement => {
    const fail = (problem: string) => new DocumentError(file, parent.line, problem);
    if (depth > MAX_DEPTH) throw fail(`it is nested more than ${MAX_DEPTH} deep`);
    for (const node of nodes) {
      const name = Object.keys(node).find((key) => key !== ':@') as string;
      const kind = Object.hasOwn(PART_KINDS, name) ? PART_KINDS[name] : undefined;
      if (kind === 'text') {
        const raw = node[name] as string;
        parent.parts.push({ kind, text: resolveEntities(raw, fail), ...(raw.includes('&') && { escaped: true }) });
      } else if (kind) parent.parts.push({ kind, text: ((node[name] as Parsed[])[0]?.['#text'] ?? '') as string });
      else if (name.startsWith('?')) {
        if (depth > 0) throw fail(`<${parent.name}> holds a processing instruction; remove it`);
      } else {
        const pairs = Object.entries((node[':@'] ?? {}) as Record<string, string>);
        const attributes = Object.fromEntries(pairs.map(([key, value]) => [key, resolveEntities(value, fail)]));
        const line = lineAt((node[position] as { startIndex: number }).startIndex);
        parent.children.push(
          fill({ name, attributes, line, children: [], parts: [] }, node[name] as Parsed[], depth + 1),
        );
      }
    }
    return parent;
  };

  let nodes: Parsed[];
  try {
    nodes = new XMLParser({
      preserveOrder: true,
      captureMetaData: true,
      ignoreAttributes: false,
      attributeNamePrefix: '',
      parseTagValue: false,
      trimValues: false,
      processEntities: false,
      cdataPropName: '#cdata',
      commentPropName: '#comment',
      maxNestedTags: MAX_DEPTH,
      jPath: false,
    }).parse(text);
  } catch (error) {
    throw new DocumentError(file, null, `it is malformed, or nested more than ${MAX_DEPTH} deep: ${messageOf(error)}`);
  }
  const [root, second] = fill(
    { name: '', attributes: {}, line: firstLine, children: [], parts: [] },
    nodes,
    0,
  ).children;
  if (!root || second) throw new DocumentError(file, second?.line ?? null, 'it must have exactly one root element');
  return root;
}

/** An element's text without comments and without the white space around it. */
export function textOf({ parts }: XmlElement): string {
  let text = '';
  for (const part of parts) if (part.kind !== 'comment') text += part.text;
  // Not `trim`, which also strips characters that XML does not count as white space.
  let start = 0;
  let end = text.length;
  while (start < end && text.charCodeAt(start) <= 32) start++;
  while (start < end && text.charCodeAt(end - 1) <= 32) end--;
  return text.slice(start, end);
}

function resolveEntities(text: string, fail: (problem: string) => Error): string {
  return text.replace(/&(?:#x([\da-fA-F]{1,6});|#(\d{1,7});|(lt|gt|amp|apos|quot);)?/g, (_, hex, decimal, name) => {
    if (name) return ENTITIES[name] as string;
    const code = hex ? Number.parseInt(hex, 16) : Number(decimal);
    if (code <= 0x10ffff && !FORBIDDEN.test(String.fromCodePoint(code))) return String.fromCodePoint(code);
    throw fail('it holds an unknown entity or a bare &; write & as &amp;');
  });
}

/** Gives the line of each position, which must come in rising order. */
function lineCounter(text: string, firstLine: number): (index: number) => number {
  let line = firstLine;
  let next = text.indexOf('\n');
  return (index) => {
    for (; next >= 0 && next < index; next = text.indexOf('\n', next + 1)) line++;
    return line;
  };
}
