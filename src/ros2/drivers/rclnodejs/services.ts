import { setTimeout as sleep } from 'node:timers/promises';
import type { Struct } from '../../../core/policy/shape.js';
import { serviceShapes } from '../../interfaces.js';
import type { Client, Message } from '../driver.js';
import { TURN_MS } from '../limits.js';
import { type Handle, rcl, type SendRequest, type TakeResponse } from './addon.js';
import { profileOf } from './graph.js';
import type { RclNode } from './node.js';
import { slotOf, typeName } from './slot.js';

export interface Exchange {
  request: Struct;
  response: Struct;
}

export const SERVICE_QOS = profileOf({ reliable: true, latched: false, depth: 256 });

/** A request sent before the server is matched would be lost. */
export async function untilReady(endpoint: { open: boolean }, ready: () => boolean, signal: AbortSignal) {
  signal.throwIfAborted();
  while (endpoint.open && !ready()) {
    await sleep(5);
    signal.throwIfAborted();
  }
}

/** The asking side of one service, which may be part of an action. `drain` takes the responses. */
export function requester(shapes: Exchange, send: SendRequest, take: TakeResponse) {
  const [requests, responses] = [slotOf(shapes.request), slotOf(shapes.response)];
  const pending = new Map<number, (outcome: Message | Error) => void>();
  let closed: Error | undefined;
  return {
    call: (handle: Handle, request: Message, signal: AbortSignal) =>
      new Promise<Message>((resolve, reject) => {
        signal.throwIfAborted();
        if (closed) throw closed;
        const sequence = send(handle, requests.fill(request));
        const abort = () => {
          pending.delete(sequence);
          reject(signal.reason);
        };
        signal.addEventListener('abort', abort, { once: true });
        pending.set(sequence, (outcome) => {
          pending.delete(sequence);
          signal.removeEventListener('abort', abort);
          if (outcome instanceof Error) reject(outcome);
          else resolve(outcome);
        });
      }),
    drain(handle: Handle): void {
      const deadline = performance.now() + TURN_MS;
      do {
        const sequence = responses.take((struct) => take(handle, struct));
        if (sequence === undefined) return;
        pending.get(sequence)?.(responses.message() ?? new Error('the response is malformed'));
      } while (performance.now() < deadline);
    },
    close(): void {
      closed = new Error('the client is closed');
      for (const settle of pending.values()) settle(closed);
    },
  };
}

export function client(node: RclNode, service: string, type: string): Client {
  const [pkg, , name] = typeName(type);
  const { call, drain, close } = requester(serviceShapes(type), rcl().sendRequest, rcl().rclTakeResponse);
  const handle = node.create(`call ${service}`, (on) => rcl().createClient(on, service, name, pkg, SERVICE_QOS));
  const endpoint = node.watch('_clients', handle, () => drain(handle), close);
  const ready = () => endpoint.open && rcl().serviceServerIsAvailable(node.handle, handle);
  return {
    ready,
    async call(request, signal) {
      await untilReady(endpoint, ready, signal);
      return call(handle, request, signal);
    },
    close: endpoint.close,
  };
}
