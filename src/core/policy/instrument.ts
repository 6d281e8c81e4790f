// Writes a condition out again from its syntax tree, with the functions of checks.ts around operands that need them:
//   state.scan.ranges.exists(r, r < action.limit)  becomes
//   _loop(state.scan.ranges, 6.0).exists(r, (_not_nan(r) < _float32(_not_nan(action.limit))))
// The tree is only read, and the result is parsed as any other text. cel-js is pinned, because a release with a new
// loop or operator would need a case here. test/core/policy/cel-js.test.js lists what is assumed of it.
import { isDeepStrictEqual } from 'node:util';
import type { ASTNode } from '@marcbachmann/cel-js';
import { atFloat32Precision } from './float32.js';
import { fieldOf, holdsFloats, innermost, type Shape } from './shape.js';

/** A part of a condition, written out. */
interface Term {
  text: string;
  /** Known for what comes from a message or a literal. Where it is unknown, the checks look at the value. */
  shape?: Shape;
  /** Whether it is made of literals alone, none of which can be a NaN. */
  literal?: boolean;
  /** The value of a single float literal. */
  float?: number;
}

interface Context {
  variables: ReadonlyMap<string, Shape | undefined>;
  inLoop: boolean;
}

export const LOOPS = ['all', 'exists', 'exists_one', 'map', 'filter'];
/** The standard functions that would turn a NaN into something else, or into an error that `||` can swallow. */
const CONVERSIONS = ['int', 'uint', 'string'];
const LITERAL_SHAPES: Record<string, Shape> = {
  number: { type: 'float64' },
  bigint: { type: 'int64' },
  string: { type: 'string' },
  boolean: { type: 'bool' },
};

/** The tree must have passed the type check. `variables` gives the shape of each variable. */
export function instrument(tree: ASTNode, variables: Record<string, Shape>): string {
  return write(tree, { variables: new Map(Object.entries(variables)), inLoop: false }).text;
}

/** The nodes directly below one. */
export function childrenOf(node: ASTNode): ASTNode[] {
  return [node.args].flat(3).filter((part) => (part as ASTNode | null)?.op) as ASTNode[];
}

/** The name in `x.name` or `x["name"]`. */
export function memberNameOf(node: ASTNode): string | undefined {
  if (node.op === '.') return node.args[1];
  const key = node.op === '[]' ? node.args[1] : undefined;
  return key?.op === 'value' && typeof key.args === 'string' ? key.args : undefined;
}

function write(node: ASTNode, context: Context): Term {
  const each = (child: ASTNode): Term => write(child, context);
  switch (node.op) {
    case 'value': {
      const text = node.input.slice(node.start, node.end);
      const float = typeof node.args === 'number' ? node.args : undefined;
      return { text, shape: LITERAL_SHAPES[typeof node.args], literal: true, float };
    }
    case 'id':
      return { text: node.args, shape: context.variables.get(node.args) };
    case '.': {
      const owner = each(node.args[0]);
      return { text: `${owner.text}.${node.args[1]}`, shape: memberOf(owner.shape, node.args[1]) };
    }
    case '[]': {
      const owner = each(node.args[0]);
      const key = notNaN(each(node.args[1]));
      return { text: `${owner.text}[${key.text}]`, shape: memberOf(owner.shape, memberNameOf(node)) };
    }
    case 'list': {
      const items = node.args.map(each);
      const literal = items.every((item) => item.literal);
      return { text: `[${textsOf(items)}]`, shape: listOf(commonShape(items)), literal };
    }
    case 'map':
      return { text: `{${node.args.map(([key, item]) => `${notNaN(each(key)).text}: ${each(item).text}`)}}` };
    case '!_':
    case '-_': {
      const { text, shape, literal } = each(node.args);
      return { text: `(${node.op[0]}${text})`, shape, literal };
    }
    case '?:': {
      const [test, yes, no] = node.args.map(each) as [Term, Term, Term];
      return { text: `(${test.text} ? ${yes.text} : ${no.text})`, shape: commonShape([yes, no]) };
    }
    case 'call':
      return call(node.args[0], node.args[1].map(each), context);
    case 'rcall':
      return method(node, context);
    default:
      return binary(node.op, each(node.args[0]), each(node.args[1] as ASTNode), context);
  }
}

function binary(op: string, left: Term, right: Term, context: Context): Term {
  const join = (a: Term, b: Term): string => `(${a.text} ${op} ${b.text})`;
  switch (op) {
    case '<':
    case '<=':
    case '>':
    case '>=':
      return { text: join(compared(left, right), compared(right, left)) };
    case '==':
    case '!=':
    case 'in': {
      const a = scanned(left, context);
      const b = scanned(right, context);
      // Neither a search for a key nor a test for an empty list looks at the items.
      if (op === 'in' && right.shape?.type === 'map') return { text: join(notNaN(a), b) };
      if (left.shape?.type === 'list' && right.text === '[]') return { text: join(a, b) };
      if (right.shape?.type === 'list' && left.text === '[]') return { text: join(a, b) };
      return { text: join(compared(a, right), compared(b, left)) };
    }
    case '+': {
      const shape = left.shape?.type === 'list' ? listOf(commonShape([itemOf(left), itemOf(right)])) : undefined;
      return { text: join(scanned(left, context), scanned(right, context)), shape };
    }
    default:
      return { text: join(left, right) };
  }
}

function call(name: string, given: Term[], context: Context): Term {
  const [first] = given;
  // Its argument is a path, not a value.
  if (name === 'has') return { text: `has(${first?.text})` };
  const metered = given.map((term) => scanned(term, context, name));
  const text = `${name}(${textsOf(CONVERSIONS.includes(name) ? metered.map(notNaN) : metered)})`;
  const unchanged = name === 'dyn' || (name === 'double' && first?.shape?.type === 'float32');
  return { text, shape: unchanged ? first?.shape : undefined };
}

function method(node: ASTNode & { op: 'rcall' }, context: Context): Term {
  const [name, receiverNode, given] = node.args;
  const receiver = write(receiverNode, context);
  const [variableNode, ...rest] = given;
  const variable = variableNode?.args as string;
  const within = (shape: Shape | undefined): Context['variables'] => new Map(context.variables).set(variable, shape);

  if (name === 'bind' && given.length === 3) {
    const value = write(rest[0] as ASTNode, context);
    const body = write(rest[1] as ASTNode, { ...context, variables: within(value.shape) });
    return { text: `cel.bind(${variable}, ${value.text}, ${body.text})`, shape: body.shape };
  }
  if (LOOPS.includes(name)) {
    const bodies = rest.map((body) => write(body, { variables: within(itemOf(receiver).shape), inLoop: true }));
    const stepsPerItem = countNodes(node) - countNodes(receiverNode);
    const text = `_loop(${receiver.text}, ${stepsPerItem}.0).${name}(${variable}, ${textsOf(bodies)})`;
    if (name === 'filter') return { text, shape: listOf(itemOf(receiver).shape) };
    return { text, shape: name === 'map' ? listOf(bodies.at(-1)?.shape) : undefined };
  }
  const metered = given.map((argument) => scanned(write(argument, context), context, name));
  return { text: `${scanned(receiver, context, name).text}.${name}(${textsOf(metered)})` };
}

/** An operand of a comparison: never a NaN, and no more precise than a float32 on the other side. */
function compared(term: Term, other: Term): Term {
  const checked = notNaN(term);
  const rounds = isFloat32(other) && !isFloat32(term) && (term.literal || mayHoldFloats(term));
  if (!rounds) return checked;
  if (term.float !== undefined) return { text: (atFloat32Precision(term.float) as number).toExponential() };
  return { text: `_float32(${checked.text})` };
}

function notNaN(term: Term): Term {
  return !term.literal && mayHoldFloats(term) ? { ...term, text: `_not_nan(${term.text})` } : term;
}

/** Inside a loop, each list or text that an operation goes through counts as steps. `size` goes through only a text. */
function scanned(term: Term, { inLoop }: Context, functionName = ''): Term {
  const hasLength = !term.shape || ['list', 'map', 'string'].includes(term.shape.type);
  if (!inLoop || !hasLength) return term;
  return { ...term, text: `_scan(${term.text}, ${functionName === 'size' ? 0 : 1}.0)` };
}

function memberOf(owner: Shape | undefined, name = ''): Shape | undefined {
  if (owner?.type === 'list' || owner?.type === 'map') return owner.of;
  if (owner?.type !== 'struct') return undefined;
  const constant = owner.constants?.find((each) => each.name === name);
  return constant ? { type: constant.type } : fieldOf(owner, name);
}

function commonShape(terms: Pick<Term, 'shape'>[]): Shape | undefined {
  const shape = terms[0]?.shape;
  return terms.every((term) => isDeepStrictEqual(term.shape, shape)) ? shape : undefined;
}

const itemOf = ({ shape }: Term): Pick<Term, 'shape'> => ({ shape: shape?.type === 'list' ? shape.of : undefined });
const listOf = (of: Shape | undefined): Shape | undefined => of && { type: 'list', of };
const isFloat32 = ({ shape }: Term): boolean => shape !== undefined && innermost(shape).type === 'float32';
const mayHoldFloats = ({ shape }: Term): boolean => shape === undefined || holdsFloats(shape);
const textsOf = (terms: Term[]): string => terms.map(({ text }) => text).join(', ');
const countNodes = (node: ASTNode): number => childrenOf(node).reduce((sum, child) => sum + countNodes(child), 1);
