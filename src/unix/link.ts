import type { Socket } from 'node:net';
import type { Carrier } from '../core/domain.js';
import type { Manifest } from '../core/manifest/schema.js';
import type { Link, Receiver } from '../core/protocol/packet.js';
import { accountOf } from '../os/accounts.js';
import { readPackets, writePacket } from './packets.js';
import { dial, listen, ownUid, socketPath } from './sockets.js';

const MAX_CONNECTIONS = 8;
const REDIAL_MS = 100;
const FLUSH_MS = 1000;

/** The link between the runtime, which listens on `DIR/run/ADAPTER.link.sock`, and an adapter, which keeps dialling. */
export function socketCarrier(dir: string): Carrier {
  return {
    async link(side, adapter, manifest, receive) {
      const path = socketPath(dir, `${adapter}.link`);
      const peers = new Peers(receive);
      if (side === 'runtime') {
        const listening = await listen(path, [adapterUid(manifest, adapter), ownUid()], (socket) => peers.add(socket));
        peers.onClose = listening.close;
      } else {
        peers.onClose = await keepDialling(path, peers);
      }
      return peers;
    },
  };
}

/** An adapter that names no user of this machine is taken to run as the runtime's. */
function adapterUid(manifest: Manifest, id: string): number {
  const boundary = manifest.execution_boundaries.find(({ adapter }) => adapter.id === id);
  const user = boundary?.target.kind.startsWith('unix_')
    ? boundary.adapter.identity
    : boundary && manifest.isolation[boundary.adapter.isolation]?.user;
  return (user ? accountOf(user)?.uid : undefined) ?? ownUid();
}

async function keepDialling(path: string, peers: Peers): Promise<() => void> {
  let timer: NodeJS.Timeout | undefined;
  const later = () => {
    if (!peers.closed) timer = setTimeout(attempt, REDIAL_MS);
  };
  const attempt = (): Promise<void> => dial(path).then((socket) => peers.add(socket.once('close', later)), later);
  await attempt();
  return () => clearTimeout(timer);
}

/** Every connection gets every packet, so a newcomer cannot take the place of the real peer. */
class Peers implements Link {
  closed = false;
  onClose?: () => void;
  private readonly sockets = new Set<Socket>();

  constructor(private readonly receive: Receiver) {}

  add(socket: Socket): void {
    if (this.closed || this.sockets.size >= MAX_CONNECTIONS) {
      socket.destroy();
      return;
    }
    this.sockets.add(socket);
    socket.once('end', () => socket.destroy()).once('close', () => this.sockets.delete(socket));
    readPackets(socket, (packets) => this.closed || this.receive(packets));
  }

  send: Link['send'] = (packet) => {
    for (const socket of this.sockets) writePacket(socket, packet);
  };

  close(): void {
    this.closed = true;
    this.onClose?.();
    for (const socket of this.sockets) {
      socket.destroySoon();
      setTimeout(() => socket.destroy(), FLUSH_MS).unref();
    }
  }
}
