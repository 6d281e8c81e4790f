import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse, stringify } from 'yaml';
import { LogReader } from '../../dist/core/store/log.js';
import { layout } from '../../dist/deployment/files.js';
import { activateBundle, buildBundle, provision } from '../../dist/nodes/deployment.js';
import { HEAP_OPTIONS } from '../../dist/nodes/supervisor/supervised-node.js';
import { LOOPBACK_ENV } from '../../dist/ros2/drivers/loopback.js';
import { CLI, interlock, killWithChildren, ROOT, scratch, start, until } from './process.js';

export const TWIST = 'geometry_msgs/msg/Twist';
export const PROPOSALS = '/interlock/proposals/planner/base_velocity';
export const twist = (x, z = 0) => ({ linear: { x, y: 0, z: 0 }, angular: { x: 0, y: 0, z } });

/** A manifest with one planner, one base and one limit. Its times are generous, so that a busy machine passes. */
export function smallManifest() {
  const entry = (credentials, user) => ({ compute: 'robot', credentials, secret_store: 'keystore', user });
  const waivers = [{ code: 'shared-user', enclave: '/planner', reason: 'the tests run as one user' }];
  const limits = {
    id: 'limits',
    verdict: 'replace',
    transform: 'builtin.velocity_limits',
    inputs: { linear: 0.5, angular: 1 },
  };
  return {
    schema_version: 1,
    version: 1,
    isolation: { planner: entry('/planner', 'planner'), base: entry('/base_adapter', 'interlock') },
    proposers: { planner: { isolation: 'planner', actions: ['base.velocity'] } },
    actions: {
      'base.velocity': { schema: TWIST, ttl_ms: 1000, safe_action: { after_ms: 1000, value: {} }, rules: [limits] },
    },
    execution_boundaries: [
      {
        id: 'base',
        action_kinds: ['base.velocity'],
        adapter: { id: 'base_adapter', identity: '/base_adapter', isolation: 'base' },
        target: { kind: 'ros2_topic', resource: '/cmd_vel', schema: TWIST },
        protection: {
          provider: 'builtin.sros2',
          provider_version: 1,
          configuration: { keystore: 'keystore', domain: randomInt(1, 60), waivers },
        },
        requirements: { runtime_attestation: { mode: 'periodic', interval_ms: 2000 } },
      },
    ],
  };
}

/** A deployment folder and the real processes that run from it, on loopback. */
export class Deployment {
  processes = [];
  /** A command that runs each process, such as `ip netns exec NAME`. */
  prefix = [];

  /** `policy` is the text of policy.xml; by default the mobile base's, with enclaves /base and /monitor. */
  static async create(manifest = smallManifest(), { policy, driver = 'cyclonedds' } = {}) {
    const dir = scratch();
    writeFileSync(layout.manifest(dir), stringify(manifest));
    writeFileSync(join(dir, 'policy.xml'), policy ?? readFileSync(join(ROOT, 'sros2_policies/mobile-base.policy.xml')));
    await provision(dir);
    return new Deployment(dir, driver);
  }

  constructor(dir, driver = 'cyclonedds') {
    Object.assign(this, { dir, driver, env: { ...process.env, ...LOOPBACK_ENV } });
  }

  get manifest() {
    return parse(readFileSync(layout.manifest(this.dir), 'utf8'));
  }

  /** Runs a verb on this folder. */
  cli(...args) {
    return interlock([...args, '--dir', this.dir], { env: this.env });
  }

  /** Starts a node without waiting for it. The runtime gets the heap options that the launchers give it. */
  spawn(...args) {
    const options = args[0] === 'runtime' ? HEAP_OPTIONS : [];
    return this.#start([...options, CLI, ...args, '--dir', this.dir, '--driver', this.driver]);
  }

  #start(args, options) {
    const [command, ...rest] = [...this.prefix, process.execPath, ...args];
    const child = start(command, rest, { env: this.env, ...options });
    this.processes.push(child);
    return child;
  }

  async #node(...args) {
    const child = this.spawn(...args);
    await until(() => child.output.includes(' ready: ') || child.exitCode !== null, `${args[0]} to start`);
    assert.equal(child.exitCode, null, child.output);
    return child;
  }

  startRuntime() {
    return this.#node('runtime', '--http-port', '0');
  }

  startAdapter(id = 'base_adapter', ...flags) {
    return this.#node('adapter', id, ...flags);
  }

  get url() {
    return readFileSync(layout.address(this.dir), 'utf8');
  }

  async status() {
    return (await fetch(`${this.url}/v1/boundaries`)).json();
  }

  healthy() {
    return until(async () => (await this.status()).boundaries.every(({ healthy }) => healthy), 'healthy boundaries');
  }

  /** Waits for a boundary to give this reason, and returns it. */
  unhealthy(cause) {
    const find = async () =>
      (await this.status()).boundaries.find(({ reason }) => reason === `execution-boundary: ${cause}`);
    return until(find, `a boundary to be ${cause}`);
  }

  /** The log's records, or those of one type. */
  records(type) {
    if (!existsSync(layout.log(this.dir))) return [];
    const log = new LogReader(layout.log(this.dir));
    const { first, last } = log.range();
    const records = Array.from(log.lines(first, last, type && `","type":"${type}",`), (line) => JSON.parse(line));
    log.database.close();
    return records.filter((record) => !type || record.type === type);
  }

  /** Edits the manifest, raises its version and signs it. Gives the bundle's file. */
  async build(edit) {
    const { manifest } = this;
    manifest.version++;
    edit(manifest);
    writeFileSync(layout.manifest(this.dir), stringify(manifest));
    return (await buildBundle(this.dir)).file;
  }

  async swap(edit) {
    const { digest } = await activateBundle(this.dir, await this.build(edit));
    await until(async () => (await this.status()).policy_digest === digest, 'the bundle to go live');
  }

  /** Starts a node in an enclave. Its methods are the orders in party.js; `heard(topic)` is what it has received. */
  async party(enclave, { keystore = join(this.dir, 'keystore'), name = enclave.split('/').at(-1) } = {}) {
    const { protection, channel_protection } = this.manifest.execution_boundaries[0];
    const { domain } = (channel_protection ?? protection).configuration;
    const task = JSON.stringify({
      driver: this.driver,
      options: { name, namespace: '', domain, security: { keystore, enclave } },
    });
    const settings = { serialization: 'advanced', stdio: ['ignore', 'pipe', 'pipe', 'ipc'] };
    const child = this.#start([fileURLToPath(new URL('party.js', import.meta.url)), task], settings);
    const [received, calls] = [[], []];
    const expect = () => new Promise((resolve, reject) => calls.push({ resolve, reject }));
    child.on('message', ({ id, result, error, code, ...sample }) => {
      if (id === undefined) received.push(sample);
      else if (error) calls[id].reject(Object.assign(new Error(error), { code }));
      else calls[id].resolve(result);
    });
    await Promise.race([expect(), child.exited.then(() => assert.fail(child.output))]);
    const own = {
      process: child,
      received,
      heard: (topic) => received.filter((one) => one.topic === topic).map(({ message }) => message),
    };
    const send = (order, args) => {
      child.send({ id: calls.length, order, args });
      return expect();
    };
    return new Proxy(own, {
      get: (_, key) => (key === 'then' ? undefined : (own[key] ?? ((...args) => send(key, args)))),
    });
  }

  /** Starts the nodes, a planner and a base on /cmd_vel, and waits until they can all hear each other. */
  async startRobot() {
    const parties = [this.startRuntime(), this.startAdapter(), this.party('/planner'), this.party('/base')];
    const [runtime, adapter, planner, base] = await Promise.all(parties);
    await base.subscribe('/cmd_vel', TWIST);
    await this.healthy();
    await until(async () => (await planner.listeners(PROPOSALS, TWIST)) && base.heard('/cmd_vel').length, 'discovery');
    const speeds = () => base.heard('/cmd_vel').map(({ linear }) => linear.x);
    const drive = (x, everyMs) => planner.stream(PROPOSALS, TWIST, x === undefined ? x : twist(x), everyMs);
    const reaches = (x) => until(() => speeds().at(-1) === x, `the base to get ${x} m/s`);
    return { runtime, adapter, planner, base, speeds, drive, reaches };
  }

  async stop() {
    await Promise.all(this.processes.splice(0).map(killWithChildren));
  }
}
