import { once } from 'node:events';
import { chmodSync, closeSync, constants, mkdirSync, openSync, rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { basename, dirname } from 'node:path';
import { InterlockError, messageOf } from '../core/errors.js';
import { shareWith } from '../os/acl.js';
import { codeOf, O_PATH, peerUid } from '../os/libc.js';

export const ownUid = (): number => process.geteuid?.() as number;

/** A socket's address holds only 108 bytes, so its folder is named by a descriptor, which the caller closes. */
function shortAddress(path: string): { folder: number; address: string } {
  const folder = openSync(dirname(path), O_PATH | constants.O_DIRECTORY);
  return { folder, address: `/proc/self/fd/${folder}/${basename(path)}` };
}

/** Connects to a socket at a path of any length. Later errors only close it. */
export async function dial(path: string): Promise<Socket> {
  const { folder, address } = shortAddress(path);
  try {
    const socket = connect(address).on('error', () => {});
    await once(socket, 'connect');
    return socket;
  } finally {
    closeSync(folder);
  }
}

/** Removes a socket that a crash left behind, but never one that is in use. */
async function clearStale(path: string): Promise<void> {
  try {
    (await dial(path)).destroy();
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ECONNREFUSED') return rmSync(path, { force: true });
    throw error;
  }
  throw new InterlockError('refused', `${path}: another runtime is listening here. Stop it first.`);
}

function restrict(address: string, uids: number[]): void {
  const others = [...new Set(uids)].filter((uid) => uid !== ownUid());
  // The ACL names one user. There are more only while a bundle that changes the user is being proven.
  chmodSync(address, others.length > 1 ? 0o666 : 0o600);
  try {
    if (others.length === 1) shareWith(address, others[0] as number);
  } catch (error) {
    if (codeOf(error) !== 'ENOTSUP') throw error;
    // This file system has no ACLs, so the check of each peer has to do alone.
    chmodSync(address, 0o666);
  }
}

export interface Listening {
  /** Replaces the users who may connect. */
  permit(uids: number[]): void;
  close(): void;
}

/**
 * Listens on a socket that `uids` may open. A connection reaches `accept` only if the kernel says that one of them
 * made it, which holds whatever becomes of the socket's mode.
 */
export async function listen(
  path: string,
  uids: number[],
  accept: (socket: Socket, uid: number) => void,
): Promise<Listening> {
  let permitted = uids;
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    socket.on('error', () => {});
    const uid = peerUid(socket) ?? -1;
    if (permitted.includes(uid)) accept(socket, uid);
    else socket.destroy();
  }).on('error', () => {});
  try {
    if (mkdirSync(dirname(path), { recursive: true })) chmodSync(dirname(path), 0o755);
    await clearStale(path);
    const { folder, address } = shortAddress(path);
    server.once('close', () => closeSync(folder));
    await once(server.listen(address), 'listening');
    restrict(address, uids);
    return {
      permit(next) {
        permitted = next;
        restrict(address, next);
      },
      close() {
        server.close();
      },
    };
  } catch (error) {
    server.close();
    if (error instanceof InterlockError) throw error;
    const fix = `The runtime's user must own ${dirname(path)}.`;
    throw new InterlockError('unreadable', `${path}: cannot listen (${codeOf(error) ?? messageOf(error)}). ${fix}`);
  }
}
