import type { Enactor } from '../../core/adapter/enactor.js';
import type { Boundary } from '../../core/manifest/schema.js';
import type { JsonObject } from '../../core/protocol/canonical.js';
import { sros2Configuration } from '../../sros2/names.js';
import type { Driver, Message } from '../drivers/driver.js';
import { followClock } from '../simulated-clock.js';
import { type Stamp, stampOf } from '../stamps.js';
import { WRITER_QOS } from '../transports/qos.js';

/** A subscriber that starts late gets the command in effect, and none of those before it. */
const LATCHED_QOS = { ...WRITER_QOS, latched: true, depth: 1 };
/** How long a closed enactor's publisher stays, because its last stop is still on its way. */
const LINGER_MS = 2000;

/** With `addHeader`, each value is a Twist, and is published as a TwistStamped. */
export function topicEnactor(
  driver: Driver,
  name: string,
  type: string,
  boundary: Boundary,
  addHeader: boolean,
): Enactor {
  const { latched, use_sim_time, use_wall_time, frame_id = '' } = boundary.target.options;
  const publisher = driver.publisher(name, type, latched === true ? LATCHED_QOS : WRITER_QOS);
  // A controller gives a zero stamp its own time, whichever clock that is, so its timeout works.
  let stamp = stampOf(0);
  const onTime = (time: Stamp): void => {
    stamp = time;
  };
  const clock = use_sim_time === true ? followClock(driver, onTime) : undefined;
  const withHeader = (twist: JsonObject): Message => ({
    header: { stamp: use_wall_time === true ? stampOf(Date.now()) : stamp, frame_id },
    twist,
  });
  return {
    enact: (value) => publisher.publish(addHeader ? withHeader(value) : value),
    listeners: () => publisher.subscriptionCount(),
    lossy: () => driver.readers(name).some(({ reliable }) => !reliable),
    rivals: otherPublisherCounter(driver, name, boundary),
    close() {
      clock?.close();
      setTimeout(() => publisher.close(), LINGER_MS).unref();
    },
  };
}

/** Counts a topic's unexpected publishers. The graph does not say whose one is, so each waived enclave excuses one. */
export function otherPublisherCounter(driver: Driver, topic: string, boundary: Boundary): () => number {
  const waivers = (sros2Configuration(boundary)?.waivers ?? []) as { code: string }[];
  const waived = waivers.filter(({ code }) => code === 'other-writer').length;
  return () => driver.writers(topic).length - waived;
}
