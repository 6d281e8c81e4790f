import { systemClock, TokenBucket } from '../../core/clock.js';
import { InterlockError } from '../../core/errors.js';
import type { Manifest, State } from '../../core/manifest/schema.js';
import { DISCOVERY_LEASE_MS, type Origin } from '../../core/policy/publishers.js';
import type { Runtime } from '../../core/runtime/runtime.js';
import { resolveName } from '../../sros2/names.js';
import type { Driver, Endpoint, Sample, SubscribeOptions } from '../drivers/driver.js';
import { missingQos } from '../drivers/qos.js';
import { messageShape } from '../interfaces.js';
import { Dating } from '../stamps.js';
import { simulatedClock } from './simulated-clock.js';

/** These limit what is converted for the rules, which is less than the whole message. */
const MAX_STATE_BYTES = 1 << 20;
const BYTES_PER_SECOND = 8 << 20;
/** What even the smallest message counts as, which makes 8,192 a second the most. */
const LEAST_BYTES = 1024;
const COUNT_MS = 25;
/** How long a second subscription is given to fetch each latched value again. */
const ROLL_CALL_MS = 2000;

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

export interface StateEndpoint extends Endpoint {
  /** Starts to feed the runtime, beginning with what has arrived so far. */
  activate(): void;
}

type Feed = Pick<Runtime, 'observe' | 'countPublishers' | 'unreadable'>;

/** Follows one state's topic. Until its bundle is live, the name may still mean another topic to the runtime. */
export function followState(
  driver: Driver,
  manifest: Manifest,
  name: string,
  fields: string[] | undefined,
  feed: Feed,
): StateEndpoint {
  const state = manifest.state[name] as State;
  const topic = resolveName(manifest, state.topic);
  const qos = stateQos(state, fields);
  if (qos.leaseMs !== undefined && !driver.leases) {
    const fix = `Use Cyclone DDS, or Fast DDS 2.6.8 (Humble), 2.14.1 (Jazzy) or a later patch, or accept that with max_age_ms: ${DISCOVERY_LEASE_MS}`;
    const problem = `this Fast DDS tells of a dead publisher only after up to ${DISCOVERY_LEASE_MS} ms`;
    throw new InterlockError('refused', `state.${name} is on_change, and ${problem}. ${fix}`);
  }
  const dating = new Dating(state, manifest.runtime.max_skew_ms, simulatedClock(driver));
  const budget = new TokenBucket(systemClock, BYTES_PER_SECOND, MAX_STATE_BYTES);
  /** Each publisher's newest message, until the endpoint is active. */
  let early: Map<string, { sample: Sample; origin: Origin; at: number }> | undefined = new Map();

  const observe = ({ message, sentAt }: Sample, origin: Origin) =>
    feed.observe(name, message, state.options.own_clock === true ? undefined : sentAt, origin);
  const receive = (samples: Sample[]) => {
    const at = systemClock.elapsed();
    for (const { bytes } of samples) budget.charge(Math.max(bytes, LEAST_BYTES));
    for (const sample of new Map(samples.map((each) => [each.writer, each])).values()) {
      const origin = dating.originOf(sample.message, sample.writer, sample.sentAt, at);
      if (early) early.set(sample.writer, { sample, origin, at });
      else observe(sample, origin);
    }
  };
  const options: SubscribeOptions = {
    ...qos,
    admit: () => budget.available(),
    onDropped(cause, count) {
      // A newer message has overwritten the lost one, and that is how a sensor's history should work.
      if (early || (cause === 'lost' && !state.on_change)) return;
      feed.unreadable(name, cause === 'not_admitted' ? 'rate_limited' : cause, count);
    },
  };
  const subscribe = () => driver.subscribe(topic, state.schema, options, receive);
  const subscription = subscribe();

  let before: number | undefined;
  let fell = false;
  let rollCall: { endpoint: Endpoint; until: number } | undefined;
  const count = () => {
    const alive = subscription.publishers();
    fell ||= alive < (before ?? 0);
    const changed = fell && alive !== before && alive > 0;
    before = alive;
    if (rollCall && (changed || systemClock.elapsed() > rollCall.until)) {
      rollCall.endpoint.close();
      rollCall = undefined;
    }
    const lack =
      qos.reliable &&
      driver
        .writers(topic)
        .map((writer) => missingQos(qos, writer))
        .find(Boolean);
    feed.countPublishers(name, alive, lack ? `has a publisher that is not heard, for want of ${lack}` : undefined);
    // Latched publishers may never speak again unasked, and the runtime must learn which of them are left, or back.
    if (changed && qos.latched) rollCall = { endpoint: subscribe(), until: systemClock.elapsed() + ROLL_CALL_MS };
  };
  let timer: NodeJS.Timeout | undefined;
  return {
    activate() {
      for (const { sample, origin, at } of early?.values() ?? []) {
        observe(sample, { ...origin, ageMs: (origin.ageMs ?? 0) + systemClock.elapsed() - at });
      }
      early = undefined;
      count();
      timer ??= setInterval(count, COUNT_MS);
    },
    close() {
      clearInterval(timer);
      rollCall?.endpoint.close();
      subscription.close();
    },
  };
}
