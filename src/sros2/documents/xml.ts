import { createRequire } from 'node:module';
import { InterlockError, messageOf } from '../../core/errors.js';

// The package's CommonJS build is one file, and loads several times faster than its ES modules.
const { XMLParser, XMLValidator }: typeof import('fast-xml-parser') = createRequire(import.meta.url)('fast-xml-parser');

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

/** A node as the parser gives it: its content under its name, and its attributes under `:@`. */
type ParsedNode = Record<string | symbol, unknown>;

const ENTITIES: Record<string, string> = { lt: '<', gt: '>', amp: '&', apos: "'", quot: '"' };
const CONTROL_CHARACTER = /[^\t\n\r -\uffff]/;
/** What is refused before parsing. Parsers disagree on where an odd instruction ends, and so on what follows it. */
const REFUSED: [pattern: RegExp, problem: string][] = [
  [CONTROL_CHARACTER, 'it holds a control character; save it as UTF-8 text'],
  [/<!(?!--|\[CDATA\[)/, 'a DTD is not accepted; remove it'],
  [
    /<\?(?![\w-]+(\s+[\w-]+\s*=\s*("[^"<>]*"|'[^'<>]*')){0,9}\s*\?>)/,
    'this processing instruction is not accepted; remove it',
  ],
];
const POSITION = XMLParser.getMetaDataSymbol() as symbol;
const parser = new XMLParser({
  preserveOrder: true,
  captureMetaData: true,
  ignoreAttributes: false,
  attributeNamePrefix: '',
  parseTagValue: false,
  trimValues: false,
  // The parser would pass unknown entities on as text, and would not say which text was escaped.
  processEntities: false,
  cdataPropName: '#cdata',
  commentPropName: '#comment',
  maxNestedTags: MAX_DEPTH,
  jPath: false,
});

/** Reads a document and gives its root. `firstLine` is where it starts in `file`, for one inside an S/MIME message. */
export function parseXml(source: string, file: string, firstLine = 1): XmlElement {
  if (source.length > MAX_DOCUMENT_BYTES) throw new DocumentError(file, null, 'it is larger than 8 MB; split it');
  const text = source.replace(/\r\n?/g, '\n');
  const lineAt = lineCounter(text, firstLine);
  for (const [pattern, problem] of REFUSED) {
    const index = text.search(pattern);
    if (index >= 0) throw new DocumentError(file, lineAt(index), problem);
  }
  const document: XmlElement = { name: '', attributes: {}, line: firstLine, children: [], parts: [] };
  addNodes(document, parseNodes(text, file, firstLine), 0, { file, lineAt });
  const [root, second] = document.children;
  if (!root || second) throw new DocumentError(file, second?.line ?? null, 'it must have exactly one root element');
  return root;
}

function parseNodes(text: string, file: string, firstLine: number): ParsedNode[] {
  const checked = XMLValidator.validate(text);
  if (checked !== true) {
    const problem = `it is not well-formed XML: ${checked.err.msg.slice(0, 200)}`;
    throw new DocumentError(file, checked.err.line + firstLine - 1, problem);
  }
  try {
    return parser.parse(text);
  } catch (error) {
    throw new DocumentError(file, null, `it is malformed, or nested more than ${MAX_DEPTH} deep: ${messageOf(error)}`);
  }
}

function addNodes(
  parent: XmlElement,
  nodes: ParsedNode[],
  depth: number,
  source: { file: string; lineAt(index: number): number },
): void {
  const fail = (problem: string): Error => new DocumentError(source.file, parent.line, problem);
  if (depth > MAX_DEPTH) throw fail(`it is nested more than ${MAX_DEPTH} deep`);
  for (const node of nodes) {
    const name = Object.keys(node).find((key) => key !== ':@') as string;
    if (name === '#text') {
      const text = node[name] as string;
      if (text.includes('&')) parent.parts.push({ kind: 'text', text: resolveEntities(text, fail), escaped: true });
      else parent.parts.push({ kind: 'text', text });
    } else if (name === '#cdata' || name === '#comment') {
      const [content] = node[name] as { '#text'?: string }[];
      parent.parts.push({ kind: name === '#cdata' ? 'cdata' : 'comment', text: content?.['#text'] ?? '' });
    } else if (name.startsWith('?')) {
      if (depth > 0) throw fail(`<${parent.name}> holds a processing instruction; remove it`);
    } else {
      const pairs = Object.entries((node[':@'] ?? {}) as Record<string, string>);
      const attributes = Object.fromEntries(pairs.map(([key, value]) => [key, resolveEntities(value, fail)]));
      const line = source.lineAt((node[POSITION] as { startIndex: number }).startIndex);
      const element: XmlElement = { name, attributes, line, children: [], parts: [] };
      addNodes(element, node[name] as ParsedNode[], depth + 1, source);
      parent.children.push(element);
    }
  }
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
    if (code <= 0x10ffff && !CONTROL_CHARACTER.test(String.fromCodePoint(code))) return String.fromCodePoint(code);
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
