import ros2idl from '@foxglove/ros2idl-parser';
import rosmsg from '@foxglove/rosmsg';
import { attempt } from '../../core/errors.js';
import type { Field as ShapeField } from '../../core/policy/shape.js';
import { messageShape } from '../interfaces.js';
import type { StoredTopic } from './stored.js';

type Field = ReturnType<typeof rosmsg.parse>[number]['definitions'][number];
export type Definition = { name: string; definitions: Field[] };

/** The .msg parser has names of its own for these two. */
const TIME_TYPES = new Map([
  ['time', 'builtin_interfaces/msg/Time'],
  ['duration', 'builtin_interfaces/msg/Duration'],
]);
const MAX_DEFINITION_BYTES = 1 << 20;

/** `pkg/Name`, as definitions and the oldest bags spell a type, becomes `pkg/msg/Name`. */
export const fullTypeName = (type: string): string => type.replace(/^(\w+)\/(\w+)$/, '$1/msg/$2');

/**
 * The definition of a type, and then of each type that it uses. The bag's own comes first, since it says how the bytes
 * were written. For a type that the bag leaves out, leaves empty or garbles, this machine's stands in.
 */
export function definitionsOf(type: string, stored: StoredTopic['definition']): Definition[] {
  const recorded = attempt(() => parse(type, stored)) ?? new Map<string, Field[]>();
  const definitions: Definition[] = [];
  const needed = new Set([type]);
  for (const name of needed) {
    const fields = fieldsOf(name, recorded.get(name), name === type);
    definitions.push({ name, definitions: fields });
    for (const field of fields) if (field.isComplex) needed.add(field.type);
  }
  return definitions;
}

function fieldsOf(name: string, recorded: Field[] | undefined, isRoot: boolean): Field[] {
  if (recorded?.length) return recorded;
  // A nested type may really have no fields. At the root, that is how a recorder says that it found no definition.
  return recorded && !isRoot ? (attempt(() => localFields(name)) ?? []) : localFields(name);
}

/** How a definition falls short of this machine's, for which the rules are compiled. */
export interface Shortfall {
  problem: string;
  /** It only leaves fields out, and has none of its own. */
  partial: boolean;
}

export function shortfallsOf(definitions: Definition[]): Shortfall[] {
  const spell = ({ type, isArray, name }: Field): string => `${type}${isArray ? '[]' : ''} ${name}`;
  return definitions.flatMap(({ name, definitions: fields }) => {
    const recorded = new Set(fields.map(spell));
    const local = attempt(() => localFields(name).map(spell)) ?? [];
    const missing = local.find((field) => !recorded.has(field));
    if (!missing) return [];
    return {
      problem: `the bag's definition of ${name} lacks the field "${missing}". Source the workspace that it was recorded in`,
      partial: local.filter((field) => recorded.has(field)).length === recorded.size,
    };
  });
}

const localFields = (type: string): Field[] => messageShape(type).fields.map(toField);

/** The fields of each type that the text defines, with full type names and without constants. */
function parse(root: string, stored: StoredTopic['definition']): Map<string, Field[]> {
  const types = new Map<string, Field[]>();
  for (const { name = root, definitions } of parseText(stored)) {
    const owner = fullTypeName(name);
    const fields = definitions.filter((field) => !field.isConstant).map((field) => withFullType(field, owner));
    types.set(owner, fields);
  }
  // The IDL parser renames their nanosec field, and they are the same in every release of ROS 2.
  for (const name of TIME_TYPES.values()) types.delete(name);
  return types;
}

function parseText(stored: StoredTopic['definition']): ReturnType<typeof rosmsg.parse> {
  if (!stored || stored.text.length > MAX_DEFINITION_BYTES) return [];
  if (stored.encoding === 'ros2idl') return ros2idl.parseRos2idl(stored.text.replaceAll('\r\n', '\n'));
  return stored.encoding === 'ros2msg' ? rosmsg.parse(stored.text, { ros2: true, skipTypeFixup: true }) : [];
}

function withFullType(field: Field, owner: string): Field {
  // A list of such fields would take no bytes, however long it claimed to be.
  if (field.arrayLength === 0) throw new Error(`${field.name} has a fixed length of zero`);
  const timeType = TIME_TYPES.get(field.type);
  if (timeType) return { ...field, type: timeType, isComplex: true };
  if (!field.isComplex) return field;
  const [ownPackage] = owner.split('/');
  return { ...field, type: fullTypeName(field.type.includes('/') ? field.type : `${ownPackage}/${field.type}`) };
}

function toField({ name, shape }: ShapeField): Field {
  const item = shape.type === 'list' ? shape.of : shape;
  return {
    name,
    type: item.type === 'struct' ? item.name : item.type,
    isComplex: item.type === 'struct',
    isArray: shape.type === 'list',
    arrayLength: shape.type === 'list' ? shape.length : undefined,
  };
}
