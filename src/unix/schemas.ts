import type { Schema, SchemaValidator } from '../core/policy/extensions.js';
import type { Shape } from '../core/policy/shape.js';
import { normalised } from '../os/paths.js';

export type ExecutionRequest = {
  mode: string;
  argv: string[];
  code: string;
  path: string;
  content: string;
  cwd: string;
  env: Record<string, string>;
};

export type Write = { text: string; bytes: number[] };

/** For each kind of target: the schema of its actions, its options, and their `limits` with the defaults. */
export const TARGETS = {
  unix_process: {
    schema: 'unix/ExecutionRequest',
    options: [],
    limits: {
      time_ms: 10_000,
      output_bytes: 1 << 20,
      excerpt_bytes: 0,
      memory_bytes: 1 << 30,
      file_bytes: 1 << 30,
      processes: 128,
    },
  },
  unix_path: { schema: 'unix/Write', options: ['truncate'], limits: { time_ms: 1000 } },
};

export function isUnixTarget(kind: string): kind is keyof typeof TARGETS {
  return Object.hasOwn(TARGETS, kind);
}

/** The longest delay that a timer takes. */
export const MAX_TIME_MS = 2 ** 31 - 1;

const text: Shape = { type: 'string' };
const path: Shape = { type: 'string', max: 4095 };
const struct = (name: string, fields: Record<string, Shape>): Schema['shape'] => ({
  type: 'struct',
  name,
  fields: Object.entries(fields).map(([name, shape]) => ({ name, shape })),
});

export const SCHEMAS: Schema[] = [
  {
    shape: struct(TARGETS.unix_process.schema, {
      mode: text,
      argv: { type: 'list', of: { type: 'string', max: 65_536 }, max: 1024 },
      code: text,
      path,
      content: text,
      cwd: path,
      env: { type: 'map', of: { type: 'string', max: 65_536 } },
    }),
    resources: (value) => [value.cwd, value.path].flatMap((name) => (name ? normalised(name as string) : [])),
  },
  { shape: struct(TARGETS.unix_path.schema, { text, bytes: { type: 'list', of: { type: 'uint8' } } }) },
];

/** The fields that each mode needs, and those that it may have besides. Any other must be empty. */
const MODES = new Map([
  ['exec', { needs: ['argv', 'cwd'], may: ['content', 'env'] }],
  ['code', { needs: ['code', 'cwd'], may: ['argv', 'content', 'env'] }],
  ['read', { needs: ['path'], may: [] }],
  ['write', { needs: ['path'], may: ['content'] }],
]);

/** Variables that change which program, library, module or host a name stands for, or that run code at start-up. */
const LOADER_PREFIXES =
  'LD_ DYLD_ GLIBC_ MALLOC_ BASH PYTHON NODE_ PERL RUBY GEM_ LUA_ JAVA_ _JAVA_ JDK_ GIT_ OPENSSL_ XDG_ RES_ RESOLV_';
const LOADER_NAMES = 'IFS ENV HOME SHELL SHELLOPTS PS4 PROMPT_COMMAND GLOBIGNORE ZDOTDIR HOSTALIASES LOCALDOMAIN';
const LOADER = new RegExp(
  `^(${LOADER_PREFIXES.replaceAll(' ', '|')})|^(${LOADER_NAMES.replaceAll(' ', '|')})$|PATH$`,
  'i',
);
const MAX_VARIABLES = 256;

export const isLoaderVariable = (name: string): boolean => LOADER.test(name);

/** Says what is wrong with a request, or nothing. */
export function requestProblem(request: ExecutionRequest): string | undefined {
  const { mode, env, ...rest } = request;
  const fields = MODES.get(mode);
  if (!fields) return `mode must be one of ${[...MODES.keys()].join(', ')}`;
  const variables = Object.keys(env);
  for (const [name, { length }] of Object.entries({ ...rest, env: variables })) {
    if (length === 0 && fields.needs.includes(name)) return `mode ${mode} needs ${name}`;
    if (length > 0 && ![...fields.needs, ...fields.may].includes(name)) return `mode ${mode} takes no ${name}`;
  }
  // Rules compare paths as text, so each place has only one spelling.
  for (const name of ['cwd', 'path'] as const) {
    if (rest[name] && rest[name] !== normalised(rest[name])) {
      return `${name} must be absolute, with no ".", "..", "//" or final "/"`;
    }
  }
  if (variables.length > MAX_VARIABLES) return `env has over ${MAX_VARIABLES} variables`;
  if (!variables.every((name) => /^[A-Za-z_]\w{0,127}$/.test(name))) {
    return 'env has a name that is not a variable name';
  }
  const loader = variables.find(isLoaderVariable);
  if (loader) return `env sets ${loader}, a loader or resolver variable`;
  const texts = [...rest.argv, rest.cwd, rest.path, ...Object.values(env)];
  return texts.some((item) => item.includes('\0')) ? 'text holds a NUL character' : undefined;
}

export const VALIDATORS: SchemaValidator[] = [
  {
    id: 'builtin.execution_request',
    claims: (_kind, schema) => schema === TARGETS.unix_process.schema,
    validate: (value) => requestProblem(value as ExecutionRequest),
  },
  {
    id: 'builtin.unix_write',
    claims: (_kind, schema) => schema === TARGETS.unix_path.schema,
    validate(value) {
      const { text, bytes } = value as Write;
      const hasText = text.length > 0;
      const hasBytes = bytes.length > 0;
      return hasText === hasBytes ? 'give either text or bytes' : undefined;
    },
  },
];
