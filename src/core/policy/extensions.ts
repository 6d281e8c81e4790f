import type { Json, JsonObject } from '../protocol/canonical.js';
import type { Struct } from './shape.js';

/** A named type of action or state. */
export interface Schema {
  shape: Struct;
  /**
   * The resources that a value reaches, as normalised `/`-separated names. Each must lie within the `resource_scope`
   * of the matching rules, and they become the envelope's scope.
   */
  resources?(value: JsonObject): string[];
  /**
   * For a state of which each publisher gives a part: makes the whole from the parts, of which the newest comes first.
   * Without it, each publisher's value is judged.
   */
  join?(values: unknown[]): unknown;
  /**
   * A value says what to do now, as a velocity does, and not what to do in turn, as a path does. When the rules come to
   * limit one that is in effect, the runtime then authorizes the limited value. Anything else is stopped.
   */
  setpoint?: boolean;
}

/** Checks each authorized action of the schemas that it claims, whether proposed, transformed or replaced. */
export interface SchemaValidator {
  id: string;
  claims(actionKind: string, schema: string): boolean;
  /** Says what is wrong, or nothing. */
  validate(value: JsonObject): string | undefined;
}

/** What a transform may depend on. It reads nothing else, so that a log replays to the same decisions. */
export interface TransformContext {
  /** The time of the decision, in milliseconds. */
  at: number;
  /** A fresh value of a state that the transform named in `reads`. Numeric lists may be typed arrays. */
  state(name: string): unknown;
  /** The action last authorized for this kind. Once `stopped`, `value` is the safe action; `at` stays. */
  previous?: { value: JsonObject; at: number; stopped: boolean };
}

/** Thrown by a step to deny the proposal. `cause` is a fixed token such as `too_close`, and holds no values. */
export class Denial {
  constructor(readonly cause: string) {}
}

export interface Step {
  /** The names of the state that `apply` reads. If one is stale or missing, the proposal is denied. */
  reads?: string[];
  /** Returns the action to authorize, and leaves `value` as it was. 64-bit integers are decimal strings. */
  apply(value: JsonObject, context: TransformContext): JsonObject;
  /**
   * While its action is in effect, `apply` is run again on each new state. A step that reads where the action starts
   * from gives this too: `apply` then keeps the state of the start, and this gets the new state. It may throw a Denial.
   */
  during?(value: JsonObject, context: TransformContext): void;
}

/** A `replace` rule's `transform`. Its output is validated against the schema that it was given. */
export interface Transform {
  id: string;
  version: number;
  /** The action schemas that it takes; any, when left out. */
  schemas?: string[];
  /** JSON Schema of the rule's `inputs`. Defaults in it are applied. */
  inputs: object;
  /** Called once for each rule. `stateSchemas` maps the manifest's state to schema names. Throws on bad inputs. */
  compile(inputs: Record<string, Json>, stateSchemas: Readonly<Record<string, string>>): Step;
}

/** A function for conditions. */
export interface ConditionFunction {
  name: string;
  /** CEL types such as `double` or `list<list<double>>`, or schema names. */
  parameters: string[];
  returns: 'bool' | 'double' | 'int' | 'string';
  /** A message arrives as a plain object, with integers as BigInt and lists as arrays. Throwing denies. */
  call(...values: never[]): unknown;
}

/** Everything that a domain adds to the policy language. */
export interface PolicyExtensions {
  schema?(name: string): Schema | undefined;
  transforms?: Transform[];
  functions?: ConditionFunction[];
  validators?: SchemaValidator[];
}
