import type { Socket } from 'node:net';
import type { Manifest } from '../core/manifest/schema.js';
import type { Link, Packet, Receiver } from '../core/protocol/packet.js';
import type { LinkTransport } from '../core/transports.js';
import { accountOf } from '../os/accounts.js';
import { readPackets, writePacket } from './packets.js';
import { dial, listen, ownUid } from './sockets.js';

const MAX_CONNECTIONS = 8;
const REDIAL_MS = 100;
const FLUSH_MS = 1000;

/** The link between the runtime, which listens on the socket at `path`, and an adapter, which keeps dialling it. */
export function socketLinkTransport(path: string): LinkTransport {
  return {
    name: 'unix',
    canStall: false,
    async link(side, adapter, manifest, receive) {
      const link = new SocketLink(receive);
      if (side === 'runtime') await link.listen(path, [adapterUid(manifest, adapter), ownUid()]);
      else await link.keepDialling(path);
      return link;
    },
  };
}

/** An adapter that names no user of this machine is taken to run as the runtime's. */
function adapterUid(manifest: Manifest, id: string): number {
  const boundary = manifest.execution_boundaries.find(({ adapter }) => adapter.id === id);
  if (!boundary) return ownUid();
  const { adapter, target } = boundary;
  const user = target.kind.startsWith('unix_') ? adapter.identity : manifest.isolation[adapter.isolation]?.user;
  const account = user ? accountOf(user) : undefined;
  return account?.uid ?? ownUid();
}

/** Every connection gets every packet, so a newcomer cannot take the place of the real peer. */
class SocketLink implements Link {
  readonly #sockets = new Set<Socket>();
  #server: { close(): void } | undefined;
  #redial: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly receive: Receiver) {}

  async listen(path: string, uids: number[]): Promise<void> {
    this.#server = await listen(path, uids, (socket) => this.#add(socket));
  }

  /** Resolves after the first attempt, whatever came of it. */
  keepDialling(path: string): Promise<void> {
    const dialLater = (): void => {
      if (!this.#closed) this.#redial = setTimeout(() => this.keepDialling(path), REDIAL_MS);
    };
    return dial(path).then((socket) => this.#add(socket.once('close', dialLater)), dialLater);
  }

  send(packet: Packet): void {
    for (const socket of this.#sockets) writePacket(socket, packet);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#redial);
    this.#server?.close();
    for (const socket of this.#sockets) {
      socket.destroySoon();
      setTimeout(() => socket.destroy(), FLUSH_MS).unref();
    }
  }

  #add(socket: Socket): void {
    if (this.#closed || this.#sockets.size >= MAX_CONNECTIONS) {
      socket.destroy();
      return;
    }
    this.#sockets.add(socket);
    socket.once('end', () => socket.destroy());
    socket.once('close', () => this.#sockets.delete(socket));
    readPackets(socket, (packets) => {
      if (!this.#closed) this.receive(packets);
    });
  }
}
