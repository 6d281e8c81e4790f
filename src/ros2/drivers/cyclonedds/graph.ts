import type { Peer } from '../driver.js';
import { dds } from './library.js';
import { check } from './log.js';
import { Memory } from './memory.js';
import type { Node } from './node.js';
import { readEndpointQos, readUserData } from './qos.js';
import { INFO } from './reader.js';
import { listener, unwatch, watch } from './wake.js';

/** Offsets in a `dds_builtintopic_endpoint_t`. */
const ENDPOINT = { participant: 16, topic: 40, type: 48, qos: 56, size: 64 };
const BUILTIN_TOPICS = { publication: 0x7fff0003, subscription: 0x7fff0004 };
const ALIVE = 16;
const CHANGES_A_TURN = 128;

export type Side = keyof typeof BUILTIN_TOPICS;
type Change = { instance: bigint; topic?: string; peer?: Peer };

/** Follows the writers or the readers of other nodes. The function that it returns lists those on a DDS topic. */
export function followGraph(node: Node, side: Side): (topic: string) => Peer[] {
  const own = Buffer.alloc(16);
  dds.get_guid(node.participant, own);
  const topicOf = new Map<bigint, string>();
  const topics = new Map<string, Map<bigint, Peer>>();
  const loan = new Memory(8);
  const info = new Memory(INFO.size);

  function convert(sample: number): Change {
    const instance = info.view.getBigUint64(INFO.instance, true);
    if (info.view.getUint32(INFO.instanceState, true) !== ALIVE) return { instance };
    const endpoint = Memory.from(sample, ENDPOINT.size);
    if (own.equals(endpoint.bytes.subarray(ENDPOINT.participant, ENDPOINT.participant + 16))) return { instance };
    const type = endpoint.string(ENDPOINT.type).replace(/::(\w+)::dds_::(\w+)_$/, '/$1/$2');
    const peer = { type, ...readEndpointQos(endpoint.pointer(ENDPOINT.qos)) };
    return { instance, topic: endpoint.string(ENDPOINT.topic), peer };
  }

  function apply({ instance, topic, peer }: Change): void {
    const former = topicOf.get(instance) ?? '';
    topicOf.delete(instance);
    if (topics.get(former)?.delete(instance) && topics.get(former)?.size === 0) topics.delete(former);
    if (!topic || !peer) return;
    topicOf.set(instance, topic);
    topics.set(topic, (topics.get(topic) ?? new Map()).set(instance, peer));
  }

  const handle = check(dds.create_reader(node.participant, BUILTIN_TOPICS[side], 0, listener), 'read the graph');
  let open = true;

  function turn(): boolean {
    for (let count = 0; count < CHANGES_A_TURN; count++) {
      loan.setPointer(0, 0);
      if (!open || dds.take(handle, loan.address, info.address, 1, 1) < 1) return false;
      apply(convert(loan.pointer(0)));
      dds.return_loan(handle, loan.address, 1);
    }
    return true;
  }

  watch(handle, { announced: 0, turn });
  node.own(() => {
    open = false;
    unwatch(handle);
  });
  return (topic) => {
    while (turn());
    return [...(topics.get(topic)?.values() ?? [])];
  };
}

/** The user data of an endpoint that is matched with ours, or nothing once it has gone. */
export function matchedUserData(entity: number, side: Side, instance: bigint): string | undefined {
  const endpoint = dds[`get_matched_${side}_data`](entity, instance);
  if (endpoint === 0) return undefined;
  const userData = readUserData(Memory.from(endpoint, ENDPOINT.size).pointer(ENDPOINT.qos));
  dds.builtintopic_free_endpoint(endpoint);
  return userData;
}

export function allMatchedUserData(entity: number, side: Side): string[] {
  const list = dds[`get_matched_${side}s`];
  const instances = new BigUint64Array(Math.max(0, list(entity, null, 0)));
  if (instances.length > 0) list(entity, instances, instances.length);
  return [...instances].flatMap((instance) => matchedUserData(entity, side, instance) ?? []);
}
