import type { Static, TInteger, TSchema, TUnsafe } from '@sinclair/typebox';
import type { Json, JsonObject } from '../protocol/canonical.js';
import { choice, closed, Type } from '../validator.js';

/** A map whose keys must fit `names`. */
const named = <T extends TSchema>(item: T, names: TSchema, options: object = {}): TUnsafe<Record<string, Static<T>>> =>
  Type.Unsafe({
    type: 'object',
    propertyNames: names,
    additionalProperties: item,
    ...options,
  });
const millis = (maximum: number, options: object = {}): TInteger => Type.Integer({ minimum: 1, maximum, ...options });

const DAY = 86_400_000;
const Name = Type.String({ pattern: '^[A-Za-z][A-Za-z0-9_]{0,63}$' });
const Kind = Type.String({ pattern: '^[A-Za-z][A-Za-z0-9_]*(\\.[A-Za-z0-9_]+)*$', maxLength: 128 });
const Label = Type.String({ pattern: '^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$' });
const Text = Type.String({ minLength: 1, maxLength: 512 });
const Value = Type.Unsafe<JsonObject>({ type: 'object' });
const Settings = Type.Unsafe<Record<string, Json>>({ type: 'object', default: {} });

const Isolation = closed({
  compute: Text,
  credentials: Text,
  secret_store: Text,
  user: Type.Optional(Text),
});

const Proposer = closed({
  isolation: Name,
  actions: Type.Array(Kind, { minItems: 1, uniqueItems: true }),
  tenant: Type.String({ ...Label, default: 'default' }),
  priority: Type.Integer({ default: 0 }),
  takeover: Type.Optional(choice(['hold_ms', 'until_resumed'])),
  max_rate_hz: Type.Integer({ minimum: 1, maximum: 1_000_000, default: 500 }),
  via: Type.Optional(Name),
  options: Settings,
});

const State = closed({
  topic: Text,
  schema: Text,
  max_age_ms: millis(DAY),
  on_change: Type.Optional(Type.Boolean()),
  publishers: Type.Optional(Type.Integer({ minimum: 1, maximum: 16 })),
  options: Settings,
});

const Rule = closed({
  id: Label,
  when: Type.Optional(Type.Unsafe<string | boolean>({ type: ['string', 'boolean'], maxLength: 4096 })),
  verdict: choice(['allow', 'replace', 'require_approval', 'deny']),
  transform: Type.Optional(Text),
  inputs: Type.Optional(Value),
  value: Type.Optional(Value),
  resource_scope: Type.Optional(Type.Array(Text, { maxItems: 64 })),
});

const Action = closed({
  schema: Text,
  ttl_ms: millis(300_000),
  durability: choice(['synced', 'batched'], { default: 'synced' }),
  effect_tier: Type.String({ ...Label, default: 'default' }),
  safe_action: Type.Optional(closed({ after_ms: millis(DAY), value: Value })),
  hold_ms: Type.Optional(millis(DAY)),
  allow_nan: Type.Optional(Type.Array(Text, { maxItems: 256, uniqueItems: true })),
  approval_timeout_ms: millis(DAY, { default: 300_000 }),
  constraints: named(Type.Number(), Name, { default: {} }),
  limits: named(Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER }), Name, { default: {} }),
  rules: Type.Array(Rule, { maxItems: 2000 }),
});

const Protection = closed({ provider: Text, provider_version: Type.Integer({ minimum: 1 }), configuration: Settings });

const Boundary = closed({
  id: Name,
  action_kinds: Type.Array(Kind, { minItems: 1, uniqueItems: true }),
  adapter: closed({ id: Name, identity: Text, isolation: Name }),
  target: closed({
    kind: Name,
    resource: Text,
    schema: Type.Optional(Text),
    namespace: Type.Optional(Text),
    options: Settings,
  }),
  protection: Protection,
  channel_protection: Type.Optional(Protection),
  requirements: closed(
    {
      exclusive: Type.Boolean({ default: true }),
      proposer_blocked: Type.Boolean({ default: true }),
      preflight_validation: choice(['required', 'advisory', 'disabled'], { default: 'required' }),
      runtime_attestation: closed(
        {
          mode: choice(['periodic', 'per_enactment'], { default: 'per_enactment' }),
          interval_ms: Type.Integer({ minimum: 50, maximum: 3_600_000, default: 1000 }),
        },
        { default: {} },
      ),
    },
    { default: {} },
  ),
});

/** A property with a default may be left out of the file. The types describe a manifest once defaults are applied. */
export const ManifestSchema = closed(
  {
    schema_version: Type.Literal(1),
    version: Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER }),
    namespace: Type.String({ pattern: '^(/[A-Za-z_][A-Za-z0-9_]*)*$', default: '' }),
    runtime: closed(
      {
        identity: Type.String({ ...Text, default: '/interlock_runtime' }),
        isolation: Type.Optional(Name),
        max_skew_ms: millis(5000, { default: 250 }),
        pause_service: Type.Optional(Type.Boolean()),
        log_max_mb: Type.Integer({ minimum: 1, default: 1024 }),
      },
      { default: {} },
    ),
    inventory: Type.Optional(
      closed({ compute: Type.Array(Text), credentials: Type.Array(Text), secret_store: Type.Array(Text) }),
    ),
    isolation: named(Isolation, Name),
    proposers: named(Proposer, Name),
    state: named(State, Name, { default: {} }),
    actions: named(Action, Kind),
    execution_boundaries: Type.Array(Boundary, { minItems: 1 }),
  },
  { title: 'Interlock manifest' },
);

export type Manifest = Static<typeof ManifestSchema>;
export type Isolation = Static<typeof Isolation>;
export type Proposer = Static<typeof Proposer>;
export type State = Static<typeof State>;
export type Action = Static<typeof Action>;
export type Rule = Static<typeof Rule>;
export type Boundary = Static<typeof Boundary>;
export type Protection = Static<typeof Protection>;
