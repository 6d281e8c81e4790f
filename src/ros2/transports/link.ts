import type { Manifest } from '../../core/manifest/schema.js';
import { type Link, MAX_ACTION_BYTES, type Packet, type Receiver, type Signed } from '../../core/protocol/packet.js';
import type { LinkTransport } from '../../core/transports.js';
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

const signedTopic = (name: string, maxBytes: number): Topic => ({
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
  runtime: [AUTHORIZED, signedTopic('control', 1 << 23)],
  adapter: [RECEIPTS, signedTopic('status', 1 << 20)],
} as const;

/** The link over DDS. After a lease has run out on one side only, DDS Security may never match that pair again. */
export function rosLinkTransport(driver: Driver): LinkTransport {
  return {
    name: 'ros2',
    canStall: true,
    link: (side, adapter, manifest, receive) => openLink(driver, side, adapter, manifest, receive),
  };
}

function openLink(
  driver: Driver,
  side: 'runtime' | 'adapter',
  adapter: string,
  manifest: Manifest,
  receive: Receiver,
): Link {
  const nameOf = ({ name }: Topic): string => channelName(manifest, name, adapter);
  const [main, control] = SENDS[side];
  const traffic = driver.publisher(nameOf(main), main.type, WRITER_QOS);
  const controls = driver.publisher(nameOf(control), control.type, WRITER_QOS);
  const subscriptions = SENDS[side === 'runtime' ? 'adapter' : 'runtime'].map((topic) =>
    driver.subscribe(nameOf(topic), topic.type, { ...READER_QOS, maxBytes: topic.maxBytes }, (samples) =>
      receive(samples.map(({ message }) => topic.toPacket(message as Record<string, string>))),
    ),
  );
  return {
    send(packet) {
      const publisher = packet.kind === 'authorization' || packet.kind === 'receipt' ? traffic : controls;
      try {
        publisher.publish(toMessage(packet));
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

/** Repeats a few fields of the signed body, so that `ros2 topic echo` shows them. */
function readableReceipt({ body, signature }: Signed): Message {
  const { decision_id, action, status, reason } = JSON.parse(body);
  return { decision_id: decision_id ?? '', action: action ?? '', status, reason, body, signature };
}
