import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type * as Rosmsg from '@foxglove/rosmsg';
import { InterlockError, messageOf } from '../core/errors.js';
import type { Constant, Field, Scalar, Shape, Struct } from '../core/policy/shape.js';
import { STANDARD_INTERFACES } from './standard-interfaces.js';

type Definition = ReturnType<typeof Rosmsg.parse>[number];
type Line = Definition['definitions'][number];

/** The parser and the bundled messages are large, so each is loaded only when it is needed. */
const require = createRequire(import.meta.url);
const OWN_PACKAGES = fileURLToPath(new URL('../../ros_ws/src', import.meta.url));
/** What each part of a file, between lines of `---`, adds to the type's name. */
const PARTS = { msg: [''], srv: ['_Request', '_Response'], action: ['_Goal', '_Result', '_Feedback'] };
const ALIASES: Record<string, string> = {
  time: 'builtin_interfaces/msg/Time',
  duration: 'builtin_interfaces/msg/Duration',
};
const MAX_NESTING = 32;

const loaded = new Map<string, Struct[]>();
/** How many types are being loaded, each for a field of the one before. */
let nesting = 0;

/** The shape of `pkg/msg/Name`. */
export function messageShape(name: string): Struct {
  return load(name, 'msg')[0] as Struct;
}

/** The shapes of `pkg/srv/Name`, named `…_Request` and `…_Response`. */
export function serviceShapes(name: string): { request: Struct; response: Struct } {
  const [request, response] = load(name, 'srv') as [Struct, Struct];
  return { request, response };
}

/** The shapes of `pkg/action/Name`, named `…_Goal`, `…_Result` and `…_Feedback`. */
export function actionShapes(name: string): { goal: Struct; result: Struct; feedback: Struct } {
  const [goal, result, feedback] = load(name, 'action') as [Struct, Struct, Struct];
  return { goal, result, feedback };
}

function load(name: string, kind: keyof typeof PARTS): Struct[] {
  if (/^\w+\/(\w+)\/\w+$/.exec(name)?.[1] !== kind) {
    throw new InterlockError('usage', `"${name}" is not a ROS 2 ${kind} type. Spell it as package/${kind}/Name.`);
  }
  let shapes = loaded.get(name);
  if (!shapes) {
    const parts = definitionsOf(name, kind);
    shapes = PARTS[kind].map((suffix, index) => toStruct(name + suffix, parts[index]));
    loaded.set(name, shapes);
  }
  return shapes;
}

function definitionsOf(name: string, kind: keyof typeof PARTS): Definition[] {
  const file = searchPath()
    .map((folder) => join(folder, `${name}.${kind}`))
    .find(existsSync);
  const text = file ? new TextDecoder().decode(readFileSync(file)) : STANDARD_INTERFACES[name]?.replaceAll(';', '\n');
  if (text === undefined) return [bundled(name)];
  const parts = text.split(/^[ \t]*---[ \t]*$/m);
  if (parts.length !== PARTS[kind].length) {
    throw new InterlockError('unreadable', `${file}: a .${kind} file needs ${PARTS[kind].length - 1} lines of "---".`);
  }
  return parts.flatMap((part) => parse(part, file ?? name).slice(0, 1));
}

function searchPath(): string[] {
  const folders = (variable: string): string[] => (process.env[variable] ?? '').split(delimiter).filter(Boolean);
  const shares = folders('AMENT_PREFIX_PATH').map((prefix) => join(prefix, 'share'));
  return [...shares, ...folders('INTERLOCK_INTERFACE_PATH'), OWN_PACKAGES];
}

function bundled(name: string): Definition {
  const library: Record<string, Record<string, Definition>> = require('@foxglove/rosmsg-msgs-common');
  const messages = library[`ros2${process.env.ROS_DISTRO || 'humble'}`] ?? library.ros2jazzy;
  const definition = messages?.[name.replace('/msg/', '/')];
  if (definition) return definition;
  throw new InterlockError(
    'usage',
    `unknown ROS 2 type ${name}. Source the workspace that has it, or add the folder that holds its package to INTERLOCK_INTERFACE_PATH.`,
  );
}

function parse(text: string, origin: string): Definition[] {
  const rosmsg: typeof Rosmsg = require('@foxglove/rosmsg');
  try {
    return rosmsg.parse(text, { ros2: true, skipTypeFixup: true });
  } catch (cause) {
    throw new InterlockError('unreadable', `${origin}: ${messageOf(cause)}`, { cause });
  }
}

/** `Name` and `pkg/Name` become `pkg/msg/Name`. A bare name is in the package of `user`, the type that uses it. */
function qualify(type: string, user: string): string {
  const parts = type.split('/');
  if (parts.length > 2) return type;
  const [pkg] = parts.length === 2 ? parts : user.split('/');
  return `${pkg}/msg/${parts.at(-1)}`;
}

function toStruct(name: string, definition: Definition | undefined): Struct {
  if (nesting === MAX_NESTING) {
    throw new InterlockError('unreadable', `${name} contains itself, or nests more than ${MAX_NESTING} deep.`);
  }
  nesting++;
  try {
    const lines = definition?.definitions ?? [];
    const fields = lines.filter((line) => !line.isConstant).map((line) => toField(line, name));
    const constants = lines.filter((line) => line.isConstant).map(toConstant);
    return { type: 'struct', name, fields, ...(constants.length > 0 && { constants }) };
  } finally {
    nesting--;
  }
}

function toConstant({ name, type, value }: Line): Constant {
  return { name, type: type === 'wstring' ? 'string' : (type as Scalar), value: value as Constant['value'] };
}

function toField(field: Line, owner: string): Field {
  if (field.type === 'wstring') {
    throw new InterlockError(
      'usage',
      `${owner}: field ${field.name} is a wstring, which is not supported. Use string.`,
    );
  }
  const nested = field.isComplex ? qualify(field.type, owner) : ALIASES[field.type];
  let shape: Shape = nested ? messageShape(nested) : { type: field.type as Scalar, ...given('max', field.upperBound) };
  if (field.isArray) {
    shape = { type: 'list', of: shape, ...given('length', field.arrayLength), ...given('max', field.arrayUpperBound) };
  }
  return { name: field.name, shape, ...given('default', field.defaultValue) };
}

/** An optional property, to spread into an object. */
function given(key: string, value: unknown): object {
  return value === undefined ? {} : { [key]: value };
}
