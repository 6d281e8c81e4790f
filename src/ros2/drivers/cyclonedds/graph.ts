import koffi from 'koffi';
import type { Peer } from '../driver.js';
import { BUILTIN_ENDPOINT, dds, SAMPLE_INFO } from './library.js';
import { check } from './log.js';
import type { Node } from './node.js';
import { readEndpointQos, readUserData } from './qos.js';
import { listener, unwatch, watch } from './wake.js';

/** The handles of `DDS_BUILTIN_TOPIC_DCPSPUBLICATION` and `DDS_BUILTIN_TOPIC_DCPSSUBSCRIPTION`. */
const BUILTIN_TOPICS = { publication: 0x7fff0003, subscription: 0x7fff0004 };
const INSTANCE_ALIVE = 16;
const CHANGES_A_TURN = 128;

export type EndpointKind = keyof typeof BUILTIN_TOPICS;

/** Follows the writers or the readers of other nodes. The function that it returns lists those on a DDS topic. */
export function followGraph(node: Node, kind: EndpointKind): (topic: string) => Peer[] {
  const ownGuid = Buffer.alloc(16);
  dds.get_guid(node.participant, ownGuid);
  /** An endpoint is known by its instance handle. */
  const topicOf = new Map<bigint, string>();
  const peersOn = new Map<string, Map<bigint, Peer>>();

  function forget(instance: bigint): void {
    const topic = topicOf.get(instance) ?? '';
    const peers = peersOn.get(topic);
    topicOf.delete(instance);
    peers?.delete(instance);
    if (peers?.size === 0) peersOn.delete(topic);
  }

  function remember(instance: bigint, sample: unknown): void {
    const { participant_key, topic_name, type_name, qos } = koffi.decode(sample, BUILTIN_ENDPOINT);
    if (ownGuid.equals(participant_key) || !topic_name) return;
    const type = (type_name ?? '').replace(/::(\w+)::dds_::(\w+)_$/, '/$1/$2');
    const peers = peersOn.get(topic_name) ?? new Map();
    peers.set(instance, { type, ...readEndpointQos(qos) });
    peersOn.set(topic_name, peers);
    topicOf.set(instance, topic_name);
  }

  const reader = check(dds.create_reader(node.participant, BUILTIN_TOPICS[kind], null, listener), 'read the graph');
  const loan = new BigUint64Array(1);
  const info = Buffer.alloc(SAMPLE_INFO.size);
  let open = true;

  function turn(): boolean {
    for (let count = 0; count < CHANGES_A_TURN; count++) {
      // A null pointer asks Cyclone to lend its own memory for the sample.
      loan[0] = 0n;
      if (!open || dds.take(reader, loan, info, 1, 1) < 1) return false;
      const { instance_handle, instance_state } = koffi.decode(info, SAMPLE_INFO);
      const instance = BigInt(instance_handle);
      forget(instance);
      if (instance_state === INSTANCE_ALIVE) remember(instance, loan[0]);
      dds.return_loan(reader, loan, 1);
    }
    return true;
  }

  watch(reader, { pending: 0, turn });
  node.endpoints.add({
    close() {
      open = false;
      unwatch(reader);
    },
  });
  return (topic) => {
    let more = true;
    while (more) more = turn();
    return [...(peersOn.get(topic)?.values() ?? [])];
  };
}

/** The user data of an endpoint that is matched with ours, or nothing once it has gone. */
export function matchedUserData(entity: number, kind: EndpointKind, instance: bigint): string | undefined {
  const endpoint = dds[`get_matched_${kind}_data`](entity, instance);
  if (endpoint === null) return undefined;
  const userData = readUserData(koffi.decode(endpoint, BUILTIN_ENDPOINT).qos);
  dds.builtintopic_free_endpoint(endpoint);
  return userData;
}

export function allMatchedUserData(entity: number, kind: EndpointKind): string[] {
  const list = dds[`get_matched_${kind}s`];
  const instances = new BigUint64Array(Math.max(0, list(entity, null, 0)));
  if (instances.length > 0) list(entity, instances, instances.length);
  return [...instances].flatMap((instance) => matchedUserData(entity, kind, instance) ?? []);
}
