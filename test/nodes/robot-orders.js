// More orders for a party that plays a robot's drivers.
import { stampOf } from '../../dist/ros2/stamps.js';

export function ordersFor(driver) {
  const publishers = new Map();
  const timers = new Map();
  function publisher(topic, type, qos) {
    if (!publishers.has(topic)) {
      publishers.set(topic, driver.publisher(topic, type, { reliable: false, latched: false, depth: 5, ...qos }));
    }
    return publishers.get(topic);
  }
  return {
    /**
     * Publishes until called again for the topic. Each stamp is `lateMs` old, or is `frozen` at the first, or is
     * `simulated`: then /clock is published too. `bytes` fills the message's `data`.
     */
    sense(topic, type, message, { everyMs = 50, lateMs = 0, frozen, simulated, zero, bytes, qos } = {}) {
      clearInterval(timers.get(topic));
      if (!message) return;
      const started = Date.now();
      const filled = bytes ? { ...message, data: new Uint8Array(bytes).fill(7) } : message;
      const send = () => {
        const now = simulated ? Math.round(performance.now()) + 60_000 : Date.now();
        if (simulated) publisher('/clock', 'rosgraph_msgs/msg/Clock').publish({ clock: stampOf(now) });
        const header = { stamp: stampOf(zero ? 0 : frozen ? started : now - lateMs), frame_id: 'sensor' };
        publisher(topic, type, qos).publish('header' in filled ? { ...filled, header } : filled);
      };
      timers.set(topic, setInterval(send, everyMs));
    },
    publishOnce: (topic, type, message, qos) => publisher(topic, type, qos).publish(message),
  };
}
