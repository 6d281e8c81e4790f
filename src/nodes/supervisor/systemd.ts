// systemd's notification protocol, as sd_notify(3) and sd_watchdog_enabled(3) describe it.
import { checked, libc } from '../../os/libc.js';

const AF_UNIX = 1;
const SOCK_DGRAM = 2;
const SOCK_NONBLOCK = 0o4000;
const SOCK_CLOEXEC = 0o2000000;

// Node has no Unix datagram sockets.
const socket = libc.func('int socket(int, int, int)');
const sendto = libc.func('long sendto(int, const void *, size_t, int, const void *, uint32_t)');

/** Does nothing unless systemd has asked for notifications. */
export class SystemdNotifier {
  readonly #target: { fd: number; address: Buffer } | undefined;

  /** Takes systemd's variables out of the environment, so that no child inherits them. */
  constructor() {
    const { NOTIFY_SOCKET, WATCHDOG_USEC, WATCHDOG_PID } = process.env;
    for (const name of ['NOTIFY_SOCKET', 'WATCHDOG_USEC', 'WATCHDOG_PID']) delete process.env[name];
    if (!NOTIFY_SOCKET) return;
    const fd = checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), 'socket');
    this.#target = { fd, address: socketAddress(NOTIFY_SOCKET) };

    const watchdogMs = Number(WATCHDOG_USEC) / 1000;
    const watchesThisProcess = !WATCHDOG_PID || Number(WATCHDOG_PID) === process.pid;
    // This timer shares its thread with the watch over the nodes, so the two run or freeze together.
    if (watchdogMs > 0 && watchesThisProcess) setInterval(() => this.notify('WATCHDOG=1'), watchdogMs / 2).unref();
  }

  /** Never blocks, and ignores a failure as sd_notify(3) advises: systemd acts on the silence. */
  notify(...assignments: string[]): void {
    if (!this.#target) return;
    const { fd, address } = this.#target;
    const message = Buffer.from(assignments.join('\n'));
    sendto(fd, message, message.length, 0, address, address.length);
  }
}

/** A `sockaddr_un`. A name that begins with `@` is in the abstract namespace. */
function socketAddress(name: string): Buffer {
  const family = new Uint8Array(Uint16Array.of(AF_UNIX).buffer);
  return Buffer.concat([family, Buffer.from(name.replace(/^@/, '\0'))]);
}
