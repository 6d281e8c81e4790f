import type { Carrier } from '../../core/domain.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { type Link, MAX_ACTION_BYTES, type Packet, type Receiver, type Signed } from '../../core/protocol/packet.js';
import { channelName } from '../../sros2/names.js';
import type { Driver, Message } from '../drivers/driver.js';
import { READER_QOS, WRITER_QOS } from './qos.js';

/** One of the link's four topics. */
interface Topic {
  name: string;
  type: string;
  maxBytes: number;
  toPacket(message: Record<string, string>): Packet;
}

const signed = (name: string, maxBytes: number): Topic => ({
  name,
  type: 'interlock_msgs/msg/Signed',
  maxBytes,
  toPacket: (message) => message as unknown as Packet,
});

const AUTHORIZED: Topic = {
  name: 'authorized',
  type: 'interlock_msgs/msg/AuthorizedAction',
  maxBytes: 2 * MAX_ACTION_BYTES,
  toPacket: ({ envelope = '', signature = '', parameters = '', approval, approval_signature = '' }) => ({
    kind: 'authorization',
    envelope: { body: envelope, signature },
    parameters,
    approval: approval ? { body: approval, signature: approval_signature } : undefined,
  }),
};
const RECEIPTS: Topic = {
  name: 'receipts',
  type: 'interlock_msgs/msg/Receipt',
  maxBytes: 1 << 20,
  toPacket: ({ body = '', signature = '' }) => ({ kind: 'receipt', body, signature }),
};
/** What each side sends: its main traffic, and its controls. */
const SENDS = {
  runtime: [AUTHORIZED, signed('control', 1 << 23)],
  adapter: [RECEIPTS, signed('status', 1 << 20)],
} as const;

export function rosCarrier(driver: Driver): Carrier {
  return { link: (side, adapter, manifest, receive) => link(driver, side, adapter, manifest, receive) };
}

function link(
  driver: Driver,
  side: 'runtime' | 'adapter',
  adapter: string,
  manifest: Manifest,
  receive: Receiver,
): Link {
  const named = ({ name }: Topic) => channelName(manifest, name, adapter);
  const [main, control] = SENDS[side];
  const traffic = driver.publisher(named(main), main.type, WRITER_QOS);
  const controls = driver.publisher(named(control), control.type, WRITER_QOS);
  const subscriptions = SENDS[side === 'runtime' ? 'adapter' : 'runtime'].map((topic) =>
    driver.subscribe(named(topic), topic.type, { ...READER_QOS, maxBytes: topic.maxBytes }, (samples) =>
      receive(samples.map(({ message }) => topic.toPacket(message as Record<string, string>))),
    ),
  );
  return {
    send(packet) {
      try {
        (packet.kind === 'authorization' || packet.kind === 'receipt' ? traffic : controls).publish(toMessage(packet));
      } catch {
        // A link may lose packets: the watchdog and the missing receipt tell of it.
      }
    },
    close() {
      // The publishers stay until the node closes, which waits for the last stop and receipt to be acknowledged.
      for (const subscription of subscriptions) subscription.close();
    },
  };
}

function toMessage(packet: Packet): Message {
  if (packet.kind === 'authorization') {
    const { envelope, parameters, approval } = packet;
    const approvalFields = { approval: approval?.body ?? '', approval_signature: approval?.signature ?? '' };
    return { envelope: envelope.body, signature: envelope.signature, parameters, ...approvalFields };
  }
  return packet.kind === 'receipt'
    ? readableReceipt(packet)
    : { kind: packet.kind, body: packet.body, signature: packet.signature };
}

function readableReceipt({ body, signature }: Signed): Message {
  const { decision_id, action, status, reason } = JSON.parse(body);
  return { decision_id: decision_id ?? '', action: action ?? '', status, reason, body, signature };
}
