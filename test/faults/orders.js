// More orders for test/support/party.js.
import { TWIST } from '../../dist/robot/type-names.js';

let latest = 0;
const now = () => (latest = Math.max(Date.now(), latest + 0.001));
/** `linear.y` is when it was proposed, which also tells each command from every other. */
const command = (x) => ({ linear: { x, y: now(), z: 0 }, angular: { x: 0, y: 0, z: 0 } });

export function ordersFor(_driver, publisher) {
  const timers = new Map();
  const sent = new Map();
  const send = (topic, type, message) => {
    publisher(topic, type).publish(message);
    sent.set(topic, (sent.get(topic) ?? 0) + 1);
  };
  const repeat = (topic, everyMs, work) => {
    clearInterval(timers.get(topic));
    timers.set(topic, setInterval(work, everyMs));
  };
  return {
    /** Proposes each of `speeds` in turn, for ever. Gives how many it has sent before. */
    drive(topic, speeds, everyMs) {
      let count = 0;
      repeat(topic, everyMs, () => send(topic, TWIST, command(speeds[count++ % speeds.length])));
      return sent.get(topic);
    },
    /** Publishes `perSecond`, or as many as this process can. Without a message, they are commands at speed 0.2. */
    flood(topic, perSecond, type = TWIST, message = undefined) {
      let last = now();
      repeat(topic, 5, () => {
        const due = Math.ceil((Math.min(now() - last, 50) * perSecond) / 1000);
        last = now();
        for (let count = 0; count < due; count++) send(topic, type, message ?? command(0.2));
      });
    },
    /** Goes silent, and gives how many it has sent. */
    rest(topic) {
      clearInterval(timers.get(topic));
      return sent.get(topic);
    },
  };
}
