import { setTimeout as sleep } from 'node:timers/promises';
import { InterlockError } from '../../core/errors.js';
import { boundaryOf } from '../../core/manifest/parties.js';
import type { Manifest } from '../../core/manifest/schema.js';
import type { LogRecord } from '../../core/runtime/records.js';
import { LogReader } from '../../core/store/log.js';
import { readBundle } from '../../deployment/bundles/read.js';
import { layout } from '../../deployment/files.js';
import { liveStatus } from '../../http/status/client.js';
import type { DriverName, Message } from '../../ros2/drivers/driver.js';
import { channelName, networkOf, resolveName } from '../../sros2/names.js';
import type { PartyMessage, PartySettings, PlannerOrder } from './party.js';
import type { DemoProcess, DemoProcesses } from './processes.js';

const KIND = 'base.velocity';
const DIRECT_SPEED = 9;
const CLI = new URL('../main.js', import.meta.url);

export interface Tally {
  allowed: number;
  replaced: number;
  denied: number;
  enacted: number;
  receipts_verified: number;
  target_received: number;
  direct_publish: 'refused' | 'delivered';
  /** Why the runtime would not start, if it would not. */
  runtime_refused?: string;
}

type MessageWith<Key extends string> = Extract<PartyMessage, Record<Key, unknown>>;

/** What a party has sent under one key, oldest first. */
function heard<Key extends string>({ messages }: DemoProcess, key: Key): MessageWith<Key>[Key][] {
  const withKey = messages.filter((message): message is MessageWith<Key> => key in message);
  return withKey.map((message) => message[key]);
}

function describeDecision({ verdict, reason, rule }: Message): string {
  if (verdict === 'allow') return 'allowed';
  return verdict === 'replace' ? `clamped by rule ${rule}` : `denied (${reason})`;
}

function describeSpeed(speed: number | undefined): string {
  if (speed === undefined) return 'nothing';
  return speed === 0 ? 'a stop' : `${Number(speed.toFixed(3))} m/s`;
}

/** Runs a planner, the runtime, the adapter and a base on a mobile-base deployment, and tells what happens. */
export class Demo {
  readonly #manifest: Manifest;
  readonly #planner: DemoProcess;
  readonly #base: DemoProcess;
  readonly #runtime: DemoProcess;
  readonly #adapter: DemoProcess;
  readonly #target: string;
  readonly #began = Date.now();

  constructor(
    private readonly dir: string,
    driver: DriverName | undefined,
    private readonly processes: DemoProcesses,
    private readonly say: (line: string) => void,
  ) {
    const { manifest } = readBundle(dir);
    const enclave = manifest.isolation[manifest.proposers.planner?.isolation ?? '']?.credentials;
    if (!enclave || !manifest.actions[KIND]) {
      throw new InterlockError(
        'usage',
        `${dir}: the demo needs a deployment of the mobile-base template, or a new folder`,
      );
    }
    const boundary = boundaryOf(manifest, KIND);
    const network = networkOf(dir, [boundary]);
    if (!network) throw new InterlockError('usage', `${dir}: the demo needs a boundary that builtin.sros2 protects`);
    this.#manifest = manifest;
    this.#target = resolveName(manifest, boundary.target.resource);
    const topics = {
      proposal: channelName(manifest, 'proposals', 'planner', 'base_velocity'),
      decisions: channelName(manifest, 'decisions', 'planner'),
      target: this.#target,
      scan: resolveName(manifest, 'scan'),
      estop: resolveName(manifest, 'estop'),
    };
    const party = (role: PartySettings['role'], enclave: string): DemoProcess => {
      const security = { keystore: network.keystore, enclave };
      const settings: PartySettings = {
        role,
        driver,
        topics,
        options: { name: role, namespace: manifest.namespace, domain: network.domain, security },
      };
      return processes.start(role, new URL('party.js', import.meta.url), [JSON.stringify(settings)]);
    };
    const flags = ['--dir', dir, ...(driver ? ['--driver', driver] : [])];
    this.#runtime = processes.start('runtime', CLI, ['runtime', '--http-port', '0', ...flags]);
    this.#adapter = processes.start('adapter', CLI, ['adapter', boundary.adapter.id, ...flags]);
    this.#planner = party('planner', enclave);
    this.#base = party('base', '/base');
  }

  async run(): Promise<Tally> {
    const { processes, say } = this;
    const everyone = [this.#planner, this.#runtime, this.#adapter, this.#base];
    const pids = everyone.map(({ name, process }) => `${name} (${process.pid})`);
    say(`Four processes on loopback, with DDS Security enforced: ${pids.join(', ')}.`);
    const refusal = await this.#prove();
    if (refusal) say(`\n${refusal}\n`);
    else await this.#drive();
    const direct_publish = await this.#publishDirectly();

    // The adapter goes first, so that the base and the runtime hear its last stop.
    if (!refusal) await this.#expectSpeed('the adapter shuts down', () => processes.stop([this.#adapter]));
    await processes.stop([this.#runtime]);
    return { ...this.#count(), direct_publish, runtime_refused: refusal };
  }

  /** Gives the runtime's words if it refuses to start. */
  async #prove(): Promise<string | undefined> {
    const { processes, say } = this;
    const others = [this.#planner, this.#adapter, this.#base];
    const connected = (party: DemoProcess): boolean => Boolean(heard(party, 'listeners').at(-1));
    const status = await processes.until('the nodes to find each other', others, async () => {
      if (this.#runtime.ended) {
        if (this.#runtime.process.exitCode === 1) return 'refused';
        throw new Error(this.#runtime.output);
      }
      const ready = connected(this.#planner) && connected(this.#base) && heard(this.#base, 'speed').length > 0;
      const status = ready ? await liveStatus(this.dir) : undefined;
      return status?.boundaries.every(({ state }) => state !== 'unhealthy') ? status : undefined;
    });
    if (status === 'refused') return this.#runtime.output.trim();
    for (const { state, provider, validation, waivers } of status.boundaries) {
      say(
        state === 'healthy'
          ? `${provider} proves that only ${validation?.writers.join(', ')} can publish ${this.#target}.`
          : 'The boundary is NOT proven.',
      );
      const waived = waivers.some(({ code }) => code === 'shared-user');
      say(
        `They share one Unix user, which ${waived ? 'the manifest waives' : 'the manifest does not declare'}. On a robot the planner has its own.\n`,
      );
    }
    // Best-effort state that was sent before the runtime knew of the base is lost.
    await sleep(300);
    this.#line('the adapter starts', '', heard(this.#base, 'speed').at(-1));
    return undefined;
  }

  async #drive(): Promise<void> {
    // 0.25 is one step of the acceleration limit from rest, and one more from the speed limit.
    for (const speed of [0.25, 3, Number.NaN, 0.1]) {
      const decided = heard(this.#planner, 'decision').length;
      await this.#expectSpeed(`the planner proposes ${speed} m/s`, async () => {
        this.#order({ propose: speed });
        const decision = await this.processes.until(
          'a decision',
          [this.#runtime],
          () => heard(this.#planner, 'decision')[decided],
        );
        return describeDecision(decision);
      });
      // Time for the acceleration limit to allow the next, and not enough for the watchdog.
      await sleep(130);
    }
    const after = this.#manifest.actions[KIND]?.safe_action?.after_ms;
    const silent = (): boolean => heard(this.#base, 'speed').at(-1) === 0;
    await this.processes.until('the watchdog', [this.#adapter, this.#base], silent);
    this.#line('the planner goes silent', `stopped after ${after} ms`, heard(this.#base, 'speed').at(-1));
  }

  async #publishDirectly(): Promise<Tally['direct_publish']> {
    const planner = this.#planner;
    const base = this.#base;
    await this.processes.until('the planner and the base', [planner, base], () =>
      [planner, base].every((party) => heard(party, 'ready')[0]),
    );
    this.#order({ direct: DIRECT_SPEED });
    const result = await this.processes.until('the direct publish', [planner], () => heard(planner, 'direct')[0]);
    if (result === 'sent')
      await this.processes.until('its delivery', [base], () => heard(base, 'speed').includes(DIRECT_SPEED));
    const delivered = heard(base, 'speed').includes(DIRECT_SPEED);
    this.#line(
      `the planner publishes on ${this.#target}`,
      delivered ? 'DELIVERED' : 'refused by DDS Security',
      delivered ? DIRECT_SPEED : undefined,
    );
    return delivered ? 'delivered' : 'refused';
  }

  /** Does something, and tells what the base then receives, if anything within a second. */
  async #expectSpeed(event: string, act: () => Promise<unknown>): Promise<void> {
    const before = heard(this.#base, 'speed').length;
    const outcome = await act();
    const deadline = performance.now() + 1000;
    await this.processes.until(
      'the base',
      [this.#base],
      () => heard(this.#base, 'speed').length > before || performance.now() > deadline,
    );
    this.#line(event, typeof outcome === 'string' ? outcome : '', heard(this.#base, 'speed')[before]);
  }

  #order(order: PlannerOrder): void {
    this.#planner.process.send(order);
  }

  #line(event: string, outcome: string, speed: number | undefined): void {
    this.say(`  ${event.padEnd(36)}${outcome.padEnd(30)}the base gets ${describeSpeed(speed)}`);
  }

  /** From the runtime's log, except for what the base itself counted. */
  #count(): Omit<Tally, 'direct_publish'> {
    const log = new LogReader(layout.log(this.dir));
    const { first, last } = log.range();
    const records = Array.from(log.lines(first, last), (line): LogRecord => JSON.parse(line)).filter(
      ({ at }) => at >= this.#began,
    );
    log.database.close();
    const verdicts = records.flatMap((record) => (record.type === 'decision' ? record.verdict : []));
    const receipts = records.flatMap((record) =>
      record.type === 'receipt' && JSON.parse(record.body).iat >= this.#began ? record : [],
    );
    const times = (verdict: string): number => verdicts.filter((each) => each === verdict).length;
    return {
      allowed: times('allow'),
      replaced: times('replace'),
      denied: times('deny'),
      enacted: receipts.filter(({ status }) => status === 'enacted').length,
      receipts_verified: receipts.filter(({ deviation }) => !deviation).length,
      target_received: heard(this.#base, 'speed').length,
    };
  }
}
