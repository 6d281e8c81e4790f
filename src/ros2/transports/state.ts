import { systemClock, TokenBucket } from '../../core/clock.js';
import { InterlockError } from '../../core/errors.js';
import type { Manifest, State } from '../../core/manifest/schema.js';
import type { Policy } from '../../core/policy/compile.js';
import { DISCOVERY_LEASE_MS, type Origin } from '../../core/policy/publishers.js';
import { convertedFields } from '../../core/policy/readings.js';
import type { Runtime } from '../../core/runtime/runtime.js';
import type { EndpointSpec, RuntimeEndpoint } from '../../core/transports.js';
import { resolveName } from '../../sros2/names.js';
import type { Driver, DropCause, Sample, SubscribeOptions, Subscription } from '../drivers/driver.js';
import { missingQos } from '../drivers/qos.js';
import { messageShape } from '../interfaces.js';
import { simulatedClock } from '../simulated-clock.js';
import { AgeEstimator } from '../stamps.js';

/** These limit what is converted for the rules, which is less than the whole message. */
const MAX_STATE_BYTES = 1 << 20;
const BYTES_PER_SECOND = 8 << 20;
/** What even the smallest message counts as, which makes 8,192 a second the most. */
const LEAST_BYTES = 1024;
const COUNT_MS = 25;
/** How long a second subscription is given to fetch each latched value again. */
const REFETCH_MS = 2000;

type StateSink = Pick<Runtime, 'observe' | 'countPublishers' | 'unreadable'>;

/** Best-effort matches every publisher, as sensors need. A latched value, or a change, must not be lost. */
export function stateQos(state: State, fields?: string[]): SubscribeOptions {
  const latched = state.options.latched === true;
  const leased = state.on_change && state.max_age_ms < DISCOVERY_LEASE_MS;
  // Publishers share a reader's history, so it has room for them all, unless each message is an image or a cloud.
  const bulky = messageShape(state.schema).fields.some(
    ({ shape }) => shape.type === 'list' && shape.length === undefined && /int8$/.test(shape.of.type),
  );
  return {
    reliable: latched || state.on_change === true,
    latched,
    depth: bulky ? 2 : 64,
    leaseMs: leased ? state.max_age_ms : undefined,
    maxBytes: MAX_STATE_BYTES,
    fields,
  };
}

export function stateEndpoint(driver: Driver, policy: Policy, name: string, sink: StateSink): EndpointSpec {
  const { manifest } = policy;
  const state = manifest.state[name] as State;
  const fields = convertedFields(policy, name);
  const lease = state.on_change && state.max_age_ms;
  return {
    address: `state ${state.topic}`,
    usage: state.schema,
    settings: [name, state.options, lease, fields, manifest.runtime.max_skew_ms],
    open: () => new StateSubscription(driver, manifest, name, stateQos(state, fields), sink),
  };
}

/** Follows one state's topic. Until its bundle is live, the name may still mean another topic to the runtime. */
class StateSubscription implements RuntimeEndpoint {
  readonly #state: State;
  readonly #topic: string;
  readonly #ages: AgeEstimator;
  readonly #budget = new TokenBucket(systemClock, BYTES_PER_SECOND, MAX_STATE_BYTES);
  readonly #subscription: Subscription;
  /** Each publisher's newest message, until the endpoint is active. */
  #held: Map<string, { sample: Sample; origin: Origin; at: number }> | undefined = new Map();
  #timer: NodeJS.Timeout | undefined;
  #publisherCount = 0;
  #hasLostPublisher = false;
  #refetch: { subscription: Subscription; until: number } | undefined;

  constructor(
    private readonly driver: Driver,
    manifest: Manifest,
    private readonly name: string,
    private readonly qos: SubscribeOptions,
    private readonly sink: StateSink,
  ) {
    if (qos.leaseMs !== undefined && !driver.leases) {
      const problem = `this Fast DDS tells of a dead publisher only after up to ${DISCOVERY_LEASE_MS} ms`;
      const fix = `Use Cyclone DDS, or Fast DDS 2.6.8 (Humble), 2.14.1 (Jazzy) or a later patch, or accept that with max_age_ms: ${DISCOVERY_LEASE_MS}`;
      throw new InterlockError('refused', `state.${name} is on_change, and ${problem}. ${fix}`);
    }
    this.#state = manifest.state[name] as State;
    this.#topic = resolveName(manifest, this.#state.topic);
    this.#ages = new AgeEstimator(this.#state, manifest.runtime.max_skew_ms, simulatedClock(driver));
    this.#subscription = this.#subscribe();
  }

  /** Starts to feed the runtime, beginning with what has arrived so far. */
  activate(): void {
    for (const { sample, origin, at } of this.#held?.values() ?? []) {
      this.#observe(sample, { ...origin, ageMs: (origin.ageMs ?? 0) + systemClock.elapsed() - at });
    }
    this.#held = undefined;
    this.#countPublishers();
    this.#timer ??= setInterval(() => this.#countPublishers(), COUNT_MS);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#refetch?.subscription.close();
    this.#subscription.close();
  }

  #subscribe(): Subscription {
    const options: SubscribeOptions = {
      ...this.qos,
      admit: () => this.#budget.available(),
      onDropped: (cause, count) => this.#dropped(cause, count),
    };
    return this.driver.subscribe(this.#topic, this.#state.schema, options, (samples) => this.#receive(samples));
  }

  #receive(samples: Sample[]): void {
    const at = systemClock.elapsed();
    for (const { bytes } of samples) this.#budget.charge(Math.max(bytes, LEAST_BYTES));
    const newestByWriter = new Map(samples.map((sample) => [sample.writer, sample]));
    for (const sample of newestByWriter.values()) {
      const origin = this.#ages.originOf(sample.message, sample.writer, sample.sentAt, at);
      if (this.#held) this.#held.set(sample.writer, { sample, origin, at });
      else this.#observe(sample, origin);
    }
  }

  #observe({ message, sentAt }: Sample, origin: Origin): void {
    this.sink.observe(this.name, message, this.#state.options.own_clock === true ? undefined : sentAt, origin);
  }

  #dropped(cause: DropCause, count: number): void {
    if (this.#held) return;
    // A newer message has overwritten the lost one, and that is how a sensor's history should work.
    if (cause === 'lost' && !this.#state.on_change) return;
    this.sink.unreadable(this.name, cause === 'not_admitted' ? 'rate_limited' : cause, count);
  }

  #countPublishers(): void {
    const count = this.#subscription.publishers();
    if (count < this.#publisherCount) this.#hasLostPublisher = true;
    const changed = this.#hasLostPublisher && count !== this.#publisherCount && count > 0;
    this.#publisherCount = count;
    if (this.#refetch && (changed || systemClock.elapsed() > this.#refetch.until)) {
      this.#refetch.subscription.close();
      this.#refetch = undefined;
    }
    this.sink.countPublishers(this.name, count, this.#unheardPublisher());
    // Latched publishers may never publish again, and the runtime must learn which of them are left, or are back.
    // A second subscription makes each of them send its value once more.
    if (changed && this.qos.latched) {
      this.#refetch = { subscription: this.#subscribe(), until: systemClock.elapsed() + REFETCH_MS };
    }
  }

  /** Says what is wrong if some publisher's QoS does not match the subscription's. */
  #unheardPublisher(): string | undefined {
    if (!this.qos.reliable) return undefined;
    const writers = this.driver.writers(this.#topic);
    const missing = writers.map((writer) => missingQos(this.qos, writer)).find(Boolean);
    return missing && `has a publisher that is not heard, for want of ${missing}`;
  }
}
