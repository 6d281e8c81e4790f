import type { Peer, Qos } from './driver.js';

/** What a publisher lacks of the QoS that a subscription requests. If it lacks anything, the two do not match. */
export function missingQos(requested: Qos, writer: Peer): string | undefined {
  if (requested.reliable && !writer.reliable) return 'reliable QoS';
  if (requested.latched && !writer.latched) return 'transient-local QoS';
  if (writer.leaseMs > (requested.leaseMs ?? Infinity)) return `a liveliness lease of at most ${requested.leaseMs} ms`;
  return undefined;
}
