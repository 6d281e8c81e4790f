import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, type Scalar, visit } from 'yaml';
import { InterlockError, messageOf } from '../core/errors.js';
import { NAN_TEXT } from '../core/protocol/allow-nan.js';
import type { Problem } from '../core/validator.js';
import { readText } from './text-file.js';

const MOST_PROBLEMS = 20;
const MOST_VALUES = 1_000_000;
const MAX_DEPTH = 64;
const TOO_DEEP = `it nests over ${MAX_DEPTH} levels, or an alias holds itself`;

/** A YAML file that can say on which line a problem lies. */
export class YamlFile {
  readonly document: Document;
  readonly value: unknown;
  readonly #lines = new LineCounter();

  constructor(readonly file: string) {
    // The parser takes a lone CR for text, so a comment would swallow a rule that an editor shows on the next line.
    const text = readText(file).replace(/\r(?!\n)/g, '\n');
    try {
      this.document = parseDocument(text, {
        lineCounter: this.#lines,
        merge: true,
        prettyErrors: false,
        intAsBigInt: true,
      });
      const [error] = this.document.errors;
      if (error?.code === 'RESOURCE_EXHAUSTION') throw new Error(TOO_DEEP);
      if (error) throw new InterlockError('unreadable', `${this.#place(error.pos[0])}: ${error.message}`);
      visit(this.document, { Scalar: (_, scalar) => spellForJson(scalar) });
      const value = this.document.toJS({ maxAliasCount: 10_000 });
      if (value === null) throw new Error('it is empty');
      checkSize(value, 0, { values: 0 });
      this.value = value;
    } catch (error) {
      throw error instanceof InterlockError ? error : new InterlockError('unreadable', `${file}: ${messageOf(error)}`);
    }
  }

  describe({ path, message }: Problem): string {
    return `${this.#place(this.#offsetOf(path))}: ${path.length > 0 ? `${path.join('.')}: ` : ''}${message}`;
  }

  /** Throws if there are any. */
  refuse(problems: Problem[]): void {
    if (problems.length === 0) return;
    const lines = problems.slice(0, MOST_PROBLEMS).map((problem) => this.describe(problem));
    if (problems.length > MOST_PROBLEMS) lines.push(`and ${problems.length - MOST_PROBLEMS} more`);
    throw new InterlockError('unreadable', lines.join('\n'));
  }

  #place(offset: number): string {
    const { line, col } = this.#lines.linePos(offset);
    return `${this.file}:${line}:${col}`;
  }

  /** The deepest part of the path that is in the file. */
  #offsetOf(path: Problem['path']): number {
    if (path.length === 0) return 0;
    const parent = this.document.getIn(path.slice(0, -1), true);
    const key = isMap(parent) && parent.items.find(({ key }) => isScalar(key) && `${key.value}` === path.at(-1))?.key;
    const node = key || this.document.getIn(path, true);
    return (isNode(node) ? node.range?.[0] : undefined) ?? this.#offsetOf(path.slice(0, -1));
  }
}

/**
 * What is read here is signed as JSON, which would round a wide integer and lose a NaN. Both become the text that
 * stands for them in an action.
 */
function spellForJson(scalar: Scalar): void {
  const { value } = scalar;
  if (Number.isNaN(value)) scalar.value = NAN_TEXT;
  if (typeof value === 'bigint') scalar.value = Number.isSafeInteger(Number(value)) ? Number(value) : `${value}`;
}

/** The parser's own limit on aliases counts an empty list as nothing, and a long text as one value. */
function checkSize(value: unknown, depth: number, seen: { values: number }): void {
  seen.values += 1 + (typeof value === 'string' ? value.length >> 4 : 0);
  if (seen.values > MOST_VALUES) throw new Error(`with its aliases written out, it has over ${MOST_VALUES} values`);
  if (depth > MAX_DEPTH) throw new Error(TOO_DEEP);
  if (typeof value === 'object') for (const item of Object.values(value ?? {})) checkSize(item, depth + 1, seen);
}
