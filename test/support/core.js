// The core in one process, with everything injected: clock, keys, links, provider and targets.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { Adapter } from '../../dist/core/adapter/adapter.js';
import { sealBundle, storedBundle } from '../../dist/core/manifest/bundle.js';
import { manifestProblems } from '../../dist/core/manifest/check.js';
import { adapterIds } from '../../dist/core/manifest/parties.js';
import { canonical, digest } from '../../dist/core/protocol/canonical.js';
import { seal, signerFromSeed } from '../../dist/core/protocol/signing.js';
import { Runtime, TICK_MS } from '../../dist/core/runtime/runtime.js';
import { Ledger } from '../../dist/core/store/ledger.js';
import { Log } from '../../dist/core/store/log.js';
import { scratch } from './process.js';

export const EPOCH = 1_800_000_000_000;

export class TestClock {
  wall = EPOCH;
  steady = 10_000;
  now = () => this.wall;
  elapsed = () => this.steady;

  pass(ms) {
    this.wall += ms;
    this.steady += ms;
  }
}

export const seedOf = (name) => digest(`interlock test key ${name}`);
export const key = (name) => signerFromSeed(Buffer.from(seedOf(name), 'hex'));
export const trusted = (role, owner, name = owner, window = {}) => ({
  role,
  owner,
  public_key: key(name).publicKey,
  ...window,
});
const KEY_NAMES = ['runtime', 'runtime2', 'base_adapter', 'base_adapter2', 'crane_adapter'];
export const OPERATORS = [trusted('operator', 'operator'), trusted('operator', 'deputy')];
export const KEYS = [
  trusted('runtime', 'runtime'),
  trusted('approver', 'approver'),
  trusted('adapter', 'base_adapter'),
  trusted('adapter', 'crane_adapter'),
];

/** Signs a document with the named key. */
export const sign = (purpose, name, fields) =>
  seal(purpose, { protocol_version: 1, iat: EPOCH, kid: key(name).kid, ...fields }, key(name));
export const revocation = (fields, name = 'operator') => sign('control', name, fields);
export const contentOf = (signed) => JSON.parse(signed.body);

/** A base that follows a stream of commands, and a crane that runs jobs. Heavy loads need approval. */
export function draftManifest(edit = () => {}) {
  const entry = (credentials) => ({ compute: 'robot', credentials, secret_store: 'vault' });
  const boundary = (id, kind) => ({
    id,
    action_kinds: [kind],
    adapter: { id: `${id}_adapter`, identity: `/${id}_adapter`, isolation: id },
    target: { kind: 'device', resource: id },
    protection: { provider: 'test.provider', provider_version: 1 },
    requirements: { runtime_attestation: { mode: 'periodic', interval_ms: 1000 } },
  });
  const manifest = {
    schema_version: 1,
    version: 1,
    isolation: {
      planner: entry('/planner'),
      pilot: entry('/pilot'),
      base: entry('/base_adapter'),
      crane: entry('/crane_adapter'),
    },
    proposers: {
      planner: { isolation: 'planner', actions: ['base.move', 'crane.lift'] },
      pilot: { isolation: 'pilot', actions: ['base.move'], priority: 10 },
    },
    state: { estop: { topic: 'estop', schema: 'test/Flag', max_age_ms: 200 } },
    actions: {
      'base.move': {
        schema: 'test/Move',
        ttl_ms: 200,
        safe_action: { after_ms: 300, value: { speed: 0 } },
        rules: [{ id: 'limit', verdict: 'replace', transform: 'test.clamp', inputs: { max: 1 } }],
      },
      'crane.lift': {
        schema: 'test/Lift',
        ttl_ms: 1000,
        limits: { timeout_ms: 5000 },
        rules: [
          { id: 'heavy', when: 'action.load > 100.0', verdict: 'require_approval' },
          { id: 'yard', verdict: 'allow', resource_scope: ['/yard'] },
        ],
      },
    },
    execution_boundaries: [boundary('base', 'base.move'), boundary('crane', 'crane.lift')],
  };
  edit(manifest);
  return manifest;
}

export function signedBundle(edit, { signer = 'operator', ...content } = {}) {
  const manifest = draftManifest(edit);
  assert.deepEqual(manifestProblems(manifest), []);
  return sealBundle({ manifest, keys: KEYS, rollback_from: null, iat: EPOCH, ...content }, key(signer));
}

export const struct = (name, fields) => ({
  type: 'struct',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, shape: type.type ? type : { type } })),
});
const SCHEMAS = {
  'test/Flag': { shape: struct('test/Flag', { on: 'bool' }) },
  'test/Move': { shape: struct('test/Move', { speed: 'float64' }) },
  'test/Lift': { shape: struct('test/Lift', { load: 'float64', to: 'string' }), resources: ({ to }) => [to] },
};
export const transform = (id, apply) => ({
  id,
  version: 3,
  inputs: { type: 'object' },
  compile: (inputs) => ({ apply: (value) => apply(value, inputs) }),
});
const clamp = transform('test.clamp', ({ speed }, { max }) => ({ speed: Math.min(speed, max) }));

export const PROVEN = {
  valid: true,
  exclusive: true,
  proposerBlocked: true,
  adapterAuthorized: true,
  writers: [],
  findings: [],
  assumptions: [],
};

/** It answers about the base through `answer`; the crane is always proven. */
export class TestProvider {
  id = 'test.provider';
  version = 1;
  calls = [];
  answer = () => PROVEN;
  supports = (kind) => kind === 'device';
  validateConfiguration = ({ configuration }) => Object.keys(configuration).map((name) => `unknown key ${name}`);
  preflight = async (subject) => this.#ask('preflight', subject);
  attest = (subject) => this.#ask('attest', subject);

  #ask(method, { boundary }) {
    if (boundary.id !== 'base') return PROVEN;
    this.calls.push(method);
    return this.answer(method);
  }
}

/** An enactor that keeps what it was given. `behave` decides what comes of each. */
export class Target {
  values = [];
  writers = 0;
  audience = 1;
  behave = () => {};
  rivals = () => this.writers;
  listeners = () => this.audience;

  enact(value, enactment) {
    this.values.push(value);
    return this.behave(value, enactment);
  }

  get speeds() {
    return this.values.map(({ speed }) => speed);
  }
}

/** A `behave` that runs until it is stopped. */
export const untilStopped = (_, { signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject));

/** The last listed key of an owner. */
function signerOf({ keys }, owner) {
  const { public_key } = keys.findLast((entry) => entry.owner === owner);
  return KEY_NAMES.map(key).find(({ publicKey }) => publicKey === public_key);
}

/** One adapter and its targets. What it sends is in `sent`, and what it dies of in `failures`. */
export class Station {
  sent = [];
  failures = [];
  targets = {};
  #sequence = 0;

  constructor(id, { clock = new TestClock(), path = ':memory:', send = () => {}, syncInBackground } = {}) {
    Object.assign(this, { id, clock, path, send, syncInBackground });
    this.target = new Target();
    this.targets[id.replace('_adapter', '')] = this.target;
  }

  async start(signed = signedBundle()) {
    this.ledger = new Ledger(this.path);
    const parts = {
      id: this.id,
      clock: this.clock,
      ledger: this.ledger,
      operators: () => OPERATORS,
      signerFor: (bundle) => signerOf(bundle, this.id),
      openEnactor: ({ target }) => {
        this.targets[target.resource] ??= new Target();
        return this.targets[target.resource];
      },
      send: (packet) => {
        this.sent.push(packet);
        this.send(packet);
      },
      report: () => {},
      syncInBackground: this.syncInBackground,
      fail: (error) => this.failures.push(error),
    };
    this.adapter = await Adapter.start(parts, storedBundle(signed));
    return this;
  }

  /** Ends it as SIGKILL would. */
  crash() {
    this.ledger.database.close();
    this.adapter = undefined;
  }

  get receipts() {
    return this.sent.filter(({ kind }) => kind === 'receipt').map(contentOf);
  }

  /** What a runtime would send for `value`. */
  authorization(value, fields = {}, options = {}) {
    const { bundle, session } = this.adapter;
    this.#sequence++;
    const circumstances = { bundle, session, adapter: this.id, now: this.clock.now(), sequence: this.#sequence };
    return authorization(circumstances, value, fields, options);
  }

  directive(fields, name = 'runtime') {
    const stamp = { session_id: this.adapter.session, iat: this.clock.now() };
    return { kind: 'control', ...sign('control', name, { ...stamp, ...fields }) };
  }

  /** Hands it packets as one batch, and gives the reasons in the receipts that come of them at once. */
  give(...packets) {
    const before = this.sent.length;
    this.adapter.receive(packets);
    assert.deepEqual(this.failures, []);
    return this.sent.slice(before).flatMap((packet) => (packet.kind === 'receipt' ? contentOf(packet).reason : []));
  }

  /** Lets time pass, with the runtime's heartbeat unless `instance` is null. */
  pass(ms, instance = 'first') {
    for (let left = ms; left > 0; left -= TICK_MS) {
      this.clock.pass(Math.min(left, TICK_MS));
      const policy_digest = this.adapter.bundle.digest;
      const received = this.ledger.marks.serial;
      const sync = { type: 'sync', instance, policy_digest, received, acknowledged: 0 };
      if (instance) this.give(this.directive(sync));
      this.adapter.tick();
    }
  }
}

/** An approval of a request, or of an envelope's content. */
export function approvalOf(request, fields = {}, name = 'approver') {
  const { envelope_id, nonce, parameters_digest, action, target, principal_did, tenant_id } = request;
  const covered = { envelope_id, nonce, parameters_digest, action, target, principal_did, tenant_id };
  return sign('approval', name, { ...covered, exp: EPOCH + 60_000, ...fields });
}

/** Builds an authorization without the runtime. `approve` is given the envelope's content, and returns an approval. */
export function authorization({ bundle, session, adapter, now, sequence }, value, fields = {}, options = {}) {
  const { signer = 'runtime', approve, parameters = canonical(value) } = options;
  const { id, action_kinds, target } = bundle.manifest.execution_boundaries.find((one) => one.adapter.id === adapter);
  const action = bundle.manifest.actions[action_kinds[0]];
  const content = {
    schema_version: 1,
    envelope_id: `envelope-${sequence}`,
    decision_id: `test-${sequence}`,
    request_id: `test-${sequence}`,
    issuer: '/interlock_runtime',
    audience: adapter,
    session_id: session,
    sequence,
    principal_did: '/planner',
    tenant_id: 'default',
    agent_id: 'planner',
    action: action_kinds[0],
    boundary: id,
    target: `device:${target.resource}`,
    resource_scope: value.to ? [value.to] : [],
    parameters_digest: digest(parameters),
    context_digest: digest('{}'),
    policy_version: bundle.manifest.version,
    policy_digest: bundle.digest,
    enforcement_profile: action.durability,
    decision: approve ? 'require_approval' : 'allow',
    reason_code: approve ? 'APPROVED' : 'ALLOWED',
    constraints: action.limits,
    iat: now,
    exp: now + action.ttl_ms,
    nonce: digest(`nonce ${sequence}`).slice(0, 32),
    signature_algorithm: 'Ed25519',
    ...fields,
  };
  const approval = approve?.(content);
  const envelope = sign('envelope', signer, {
    approval_reference: approval ? digest(approval.body) : null,
    ...content,
  });
  return { kind: 'authorization', envelope, parameters, approval };
}

/** A runtime and its adapters. Packets move in `flush`, through `onLink`, which may change or drop them. */
export class World {
  clock = new TestClock();
  provider = new TestProvider();
  domain = { schema: (name) => SCHEMAS[name], transforms: [clamp], validators: [], providers: [this.provider] };
  stations = {};
  failures = [];
  /** Observed at each tick, unless undefined. */
  estop = false;
  onLink = (packet) => packet;
  #flying = [];

  /** With `durable`, the stores are files, so that the nodes can be restarted. */
  constructor({ durable = false, dir = durable && scratch() } = {}) {
    this.pathOf = (name) => (dir ? join(dir, `${name}.db`) : ':memory:');
    this.boot();
  }

  static start(edit, options) {
    return new World(options).start(edit);
  }

  boot() {
    this.log = new Log(this.pathOf('runtime'));
    // A test ends a runtime by closing its log, which would fail a sync that is under way.
    this.log.database.syncInBackground = async () => {};
    this.runtime = new Runtime({
      clock: this.clock,
      log: this.log,
      operators: () => OPERATORS,
      signerFor: (bundle) => signerOf(bundle, 'runtime'),
      extensionsFor: async () => [this.domain],
      connect: async () => {},
      send: (id, packet) => this.#flying.push({ id, packet, to: 'adapter' }),
      observe: () => {},
      fail: (error) => this.failures.push(error),
    });
  }

  async start(edit, signed = signedBundle(edit)) {
    await this.activate(signed);
    for (const id of adapterIds(storedBundle(signed).manifest)) {
      const send = (packet) => this.#flying.push({ id, packet, to: 'runtime' });
      this.stations[id] = await new Station(id, { clock: this.clock, path: this.pathOf(id), send }).start(signed);
    }
    this.base = this.stations.base_adapter;
    this.crane = this.stations.crane_adapter;
    await this.pass(TICK_MS);
    return this;
  }

  /** What was on its way to or from the last runtime is lost. */
  reboot() {
    this.#flying = [];
    this.boot();
  }

  /** Kills the runtime, and starts another on the same log. */
  async restart() {
    this.log.database.close();
    this.reboot();
    await this.activate(this.runtime.lastGood());
    await this.pass(500);
  }

  /** No time passes on the test clock meanwhile. `during` runs between the steps. */
  async activate(signed, during = () => {}) {
    let busy = true;
    const done = this.runtime.activate(signed).finally(() => {
      busy = false;
    });
    done.catch(() => {});
    while (busy) {
      await this.#settle();
      during();
    }
    return done;
  }

  /** Activates the next version, with an edit. */
  swap(edit = () => {}, content = {}, during = undefined) {
    const version = this.runtime.bundle.manifest.version + 1;
    const edited = (manifest) => edit(Object.assign(manifest, { version }));
    return this.activate(signedBundle(edited, { iat: this.clock.now(), ...content }), during);
  }

  flush() {
    while (this.#flying.length > 0) {
      const { id, to, packet: sent } = this.#flying.shift();
      const packet = this.onLink(sent, id);
      if (packet && to === 'runtime') this.runtime.receive(id, [packet]);
      else if (packet) this.stations[id]?.adapter?.receive([packet]);
    }
    assert.deepEqual(
      [this, ...Object.values(this.stations)].flatMap(({ failures }) => failures),
      [],
    );
  }

  /** Lets time pass, in ticks. `each` runs at every one. */
  async pass(ms, each = () => {}) {
    for (let left = ms; left > 0; left -= TICK_MS) {
      this.clock.pass(Math.min(left, TICK_MS));
      if (this.estop !== undefined) this.runtime.observe('estop', { on: this.estop });
      this.runtime.tick();
      await this.#settle();
      each();
    }
  }

  /** Gives an object that gains `decision` and `outcome` as the proposer is told of them. */
  propose(action, value, proposer = 'planner', sentAt = undefined) {
    const told = {};
    const onDecision = (decision) => Object.assign(told, { decision });
    const onOutcome = (outcome) => Object.assign(told, { outcome });
    this.runtime.propose([{ proposer, action, value, sentAt, onDecision, onOutcome }]);
    this.flush();
    return told;
  }

  move = (speed, proposer) => this.propose('base.move', { speed }, proposer);
  lift = (load = 1) => this.propose('crane.lift', { load, to: '/yard/a' });
  boundary = (id = 'base') => this.runtime.boundaries().find((report) => report.id === id);

  records(type) {
    const { first, last } = this.log.range();
    return Array.from(this.log.lines(first, last), (line) => JSON.parse(line)).filter((one) => one.type === type);
  }

  last = (type) => this.records(type).at(-1);

  async #settle() {
    for (const { adapter } of Object.values(this.stations)) adapter?.tick();
    this.flush();
    await turn();
    this.flush();
  }
}
