// What a message's stamp says about its age. Times are milliseconds.
import type { State } from '../core/manifest/schema.js';
import type { Origin } from '../core/policy/publishers.js';
import type { Message } from './drivers/driver.js';

/** A stamp before the year 2000 is no date: it is simulated time, or a device's time since it started. */
const EARLIEST_DATE = 946_684_800_000;
/** How fast a sensor's own clock may lose time without that counting as a delay. */
const DRIFT = 0.01;
const STAMPS_REMEMBERED = 8;
const PUBLISHERS_REMEMBERED = 64;

export type Stamp = { sec: number; nanosec: number };
type Header = { stamp?: Stamp; frame_id?: string };

/** Simulated time, where a simulator publishes it. */
export type SimulatedClock = () => number | undefined;

export const stampToMilliseconds = ({ sec, nanosec }: Stamp): number => sec * 1000 + nanosec / 1e6;

/** A `builtin_interfaces/msg/Time` from milliseconds. */
export function stampOf(milliseconds: number): Stamp {
  return { sec: Math.floor(milliseconds / 1000), nanosec: (milliseconds % 1000) * 1e6 };
}

/** Nothing for a type without a stamp, and zero for a stamp that was not set. */
export function stampIn(message: Message): number | undefined {
  const stamp = (message.header as Header | undefined)?.stamp ?? (message.stamp as Stamp | undefined);
  return typeof stamp?.sec === 'number' ? stampToMilliseconds(stamp) : undefined;
}

export const isDate = (stamp: number): boolean => stamp >= EARLIEST_DATE;

/** When a command was made: when it was sent, or earlier if its stamp says so. */
export function commandedAt(message: Message, sentAt: number, simulated: SimulatedClock): number {
  const stamp = stampIn(message);
  if (!stamp) return sentAt;
  if (isDate(stamp)) return Math.min(sentAt, stamp);
  const delayMs = (simulated() ?? stamp) - stamp;
  return Math.min(sentAt, sentAt - delayMs);
}

/** What one publisher's stamps have been. */
interface History {
  recent: number[];
  /** When a stamp that had not been seen before last arrived. */
  renewedAt: number;
  /** The least difference so far between arrival and stamp, which is taken as no delay. */
  offset: number;
}

/** Works out how old each message of one state is, and who sent it. */
export class AgeEstimator {
  readonly #histories = new Map<string, History>();

  constructor(
    private readonly state: State,
    private readonly skewMs: number,
    private readonly simulated: SimulatedClock,
  ) {}

  /** `sentAt` is on the publisher's clock, and `now` on any steady one. */
  originOf(message: Message, publisher: string, sentAt: number, now: number): Origin {
    const stamp = stampIn(message);
    if (stamp === undefined) return { publisher };
    const sensor = (message.header as Header | undefined)?.frame_id ?? '';
    const source = { publisher, sensor, content: { ...message, header: undefined, stamp: undefined } };
    if (this.state.on_change) return { ...source, sensor: undefined };
    if (stamp === 0) return source;

    // On any clock, a stamp that is sent again is no new measurement.
    const { renewedAt, offset } = this.#remember(publisher, stamp, now);
    const repeatedMs = now - renewedAt;
    if (this.state.options.own_clock === true) {
      return { ...source, ageMs: Math.max(repeatedMs, now - stamp - offset) };
    }
    const delayMs = (isDate(stamp) ? sentAt : (this.simulated() ?? stamp)) - stamp;
    // A simulator publishes its clock only now and then, so a true stamp may be a little ahead of it.
    const mostAheadMs = this.skewMs + (isDate(stamp) ? 0 : this.state.max_age_ms);
    const problem = -delayMs > mostAheadMs ? 'is stamped in the future; see `interlock doctor`' : undefined;
    return { ...source, ageMs: Math.max(repeatedMs, delayMs), problem };
  }

  #remember(publisher: string, stamp: number, now: number): History {
    const history = this.#histories.get(publisher) ?? { recent: [], renewedAt: now, offset: Infinity };
    const [oldest] = this.#histories.keys();
    if (this.#histories.size >= PUBLISHERS_REMEMBERED) this.#histories.delete(oldest as string);
    this.#histories.set(publisher, history);
    if (history.recent.includes(stamp)) return history;

    // A clock that goes back has been reset, and only the next stamp shows that it runs again.
    const wentBack = stamp < (history.recent.at(-1) ?? 0);
    const drifted = history.offset + DRIFT * (now - history.renewedAt);
    history.offset = wentBack ? now - stamp : Math.min(drifted, now - stamp);
    if (!wentBack) history.renewedAt = now;
    history.recent.push(stamp);
    if (history.recent.length > STAMPS_REMEMBERED) history.recent.shift();
    return history;
  }
}
