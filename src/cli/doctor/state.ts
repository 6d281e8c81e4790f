// What the live graph, and a few seconds of its messages, say about one state.
import type { Finding } from '../../core/boundary/provider.js';
import type { Manifest, State } from '../../core/manifest/schema.js';
import type { Sample } from '../../ros2/drivers/driver.js';
import { missingQos } from '../../ros2/drivers/qos.js';
import { isDate, stampIn } from '../../ros2/stamps.js';
import { stateQos } from '../../ros2/transports/state.js';
import { resolveName } from '../../sros2/names.js';
import { problem, remark } from './finding.js';
import { type RosGraph, typeFindings, UNSEEN } from './peers.js';

type Arrival = Sample & { at: number };

export interface Watched {
  arrivals: Arrival[];
  waitMs: number;
}

interface Subject {
  /** As `state.scan`. */
  key: string;
  topic: string;
  state: State;
  skewMs: number;
}

export function stateFindings(graph: RosGraph, manifest: Manifest, id: string, watched?: Watched): Finding[] {
  const state = manifest.state[id] as State;
  const topic = resolveName(manifest, state.topic);
  const key = `state.${id}`;
  const writers = graph.writers(topic);
  if (writers.length === 0) {
    const fix = `Start its publisher, or correct ${key}.topic. ${UNSEEN}`;
    return [problem('no-publisher', `Nothing publishes ${topic}, so rules that read it deny.`, fix)];
  }
  const findings = typeFindings(topic, state.schema, writers, (theirs) => `Set ${key}.schema to ${theirs}.`);
  const qos = stateQos(state);
  for (const lack of writers.flatMap((writer) => missingQos(qos, writer) ?? [])) {
    const message = `A publisher of ${topic} lacks ${lack}, so the runtime does not match it.`;
    const keys = state.on_change ? `on_change, max_age_ms or options.latched of ${key}` : `${key}.options.latched`;
    findings.push(problem('qos-mismatch', message, `Give it that, or change ${keys}.`));
  }
  if (writers.length < (state.publishers ?? 1)) {
    const message = `${topic} has ${writers.length} of its ${state.publishers} publishers, so rules that read it deny.`;
    findings.push(problem('no-publisher', message, `Start the others, or lower ${key}.publishers. ${UNSEEN}`));
  }
  if (findings.length > 0 || !watched || state.on_change) return findings;

  const subject = { key, topic, state, skewMs: manifest.runtime.max_skew_ms };
  const heard = [...new Set(watched.arrivals.map(({ writer }) => writer))];
  const streams = heard.map((id) => watched.arrivals.filter(({ writer }) => writer === id));
  const watchedLongEnough = state.max_age_ms <= watched.waitMs / 2;
  if (streams.length > 0 && streams.length < writers.length && watchedLongEnough) {
    const message = `${writers.length - streams.length} of the publishers of ${topic} said nothing.`;
    findings.push(remark('silent-publisher', message, `If it speaks only on a change, set ${key}.on_change.`));
  }
  for (const stream of streams.length > 0 ? streams : [[]]) {
    const clock = clockFinding(subject, stream);
    if (clock) findings.push(clock);
    const pace = watchedLongEnough && !clock?.blocking ? paceFinding(subject, stream) : undefined;
    if (pace) findings.push(pace);
  }
  return findings;
}

/** How long after its stamp a message was sent. */
const delayOf = ({ message, sentAt }: Arrival): number => Math.round(sentAt - (stampIn(message) ?? sentAt));

function clockFinding({ key, topic, state, skewMs }: Subject, stream: Arrival[]): Finding | undefined {
  const last = stream.at(-1);
  if (!last) return undefined;
  const stamp = stampIn(last.message);
  const ownClock = state.options.own_clock === true;
  const ifOwnClock = `If it has a clock of its own, synchronize that, or set ${key}.options.own_clock.`;
  const transit = Math.round(last.at - last.sentAt);
  if (!ownClock && !state.options.latched && transit > skewMs + state.max_age_ms) {
    const message = `${topic} arrives ${transit} ms after it is sent, or its host's clock is behind.`;
    return problem('clock-differs', message, `Synchronize the hosts' clocks, or set ${key}.options.own_clock.`);
  }
  if (stamp === undefined) return undefined;
  if (stamp === 0) {
    const message = `${topic} has zero stamps, so its age counts from when it is sent, and a frozen sensor goes unseen.`;
    return remark('zero-stamps', message, 'Have its driver set the stamp.');
  }
  const first = stream.find(({ message }) => stampIn(message) === stamp) as Arrival;
  if (last.at - first.at > state.max_age_ms) {
    return problem('frozen-stamps', `${topic} repeats one stamp, so it is stale.`, 'Check the sensor and its driver.');
  }
  if (ownClock) return undefined;
  if (!isDate(stamp)) {
    const message = `${topic} is stamped in simulated time, or by a device's clock. Without /clock, a delay goes unseen.`;
    return remark('simulated-time', message, `In simulation, publish /clock. Otherwise set ${key}.options.own_clock.`);
  }
  const delay = delayOf(last);
  if (delay > state.max_age_ms) {
    const message = `${topic} is stamped ${delay} ms before it is sent, and is stale after ${state.max_age_ms} ms.`;
    return problem('old-stamps', message, `Find what delays it. ${ifOwnClock}`);
  }
  if (-delay <= skewMs) return undefined;
  return problem('clock-differs', `${topic} is stamped ${-delay} ms in the future, so it is stale.`, ifOwnClock);
}

function paceFinding({ key, topic, state }: Subject, stream: Arrival[]): Finding | undefined {
  const [first] = stream;
  const last = stream.at(-1);
  const period = first && last && last !== first ? (last.sentAt - first.sentAt) / (stream.length - 1) : Infinity;
  const dated = last && !state.options.own_clock && isDate(stampIn(last.message) ?? 0);
  const delay = dated ? Math.max(0, delayOf(last)) : 0;
  if (period + delay <= state.max_age_ms) return undefined;
  const old = delay >= 10 ? `, already ${delay} ms old by its stamp` : '';
  const pace = Number.isFinite(period) ? `arrives about every ${Math.round(period)} ms${old}` : 'is silent';
  const fix = Number.isFinite(period)
    ? `Publish it more often, or raise ${key}.max_age_ms.`
    : `Publish it more often, or raise ${key}.max_age_ms. If it is published only on a change, set ${key}.on_change.`;
  return problem('slow-state', `${topic} ${pace}, and is stale after ${state.max_age_ms} ms.`, fix);
}
