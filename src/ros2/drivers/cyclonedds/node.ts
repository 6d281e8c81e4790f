import { setTimeout as sleep } from 'node:timers/promises';
import { InterlockError, messageOf } from '../../../core/errors.js';
import { DISCOVERY_TOPIC } from '../../../sros2/grants.js';
import type { Endpoint, Message, NodeOptions, Publisher } from '../driver.js';
import { OpenEndpoints } from '../endpoints.js';
import { announcement, DISCOVERY_QOS, DISCOVERY_SHAPE } from './announcement.js';
import { Codec } from './codec.js';
import { dds } from './library.js';
import { check, watchDiscards } from './log.js';
import { createParticipant, deleteParticipant } from './participant.js';
import { type EndpointQos, setEndpointQos, withQos } from './qos.js';
import { BatchReader, type SampleConsumer } from './reader.js';
import { listener } from './wake.js';

const ACKNOWLEDGE_MS = 500;
const POLL_MS = 5;
const ANNOUNCE_DELAY_MS = 10;

interface Entity extends Endpoint {
  handle: number;
}

/** One DDS participant and its readers and writers, by their DDS topic names. */
export class Node {
  readonly participant: number;
  /** What is closed with the node. */
  readonly endpoints = new OpenEndpoints();
  readonly #entities = { reader: new Set<number>(), writer: new Set<number>() };
  readonly #discovery: Publisher;
  #announcing: NodeJS.Timeout | undefined;
  #closing: Promise<void> | undefined;

  constructor(readonly options: NodeOptions) {
    this.participant = createParticipant(options);
    try {
      this.#discovery = this.writer(DISCOVERY_TOPIC, new Codec(DISCOVERY_SHAPE), DISCOVERY_QOS);
    } catch (error) {
      deleteParticipant(this.participant);
      throw error;
    }
  }

  writer(topic: string, codec: Codec, qos: EndpointQos): Publisher & Entity {
    const { handle, close } = this.#create('writer', topic, codec, qos);
    const doing = `publish on ${topic}`;
    const encode = (message: Message): Buffer => {
      try {
        return codec.encode(message);
      } catch (cause) {
        throw new InterlockError('usage', `Cannot ${doing}: ${messageOf(cause)}`, { cause });
      }
    };
    let burst = 0;
    const endBurst = (): void => {
      if (burst > 1) dds.write_flush(handle);
      burst = 0;
    };
    return {
      handle,
      // The first message of a burst leaves at once. The rest share datagrams, and leave when the caller is done.
      publish(message) {
        check(dds.write(handle, encode(message)), doing);
        burst++;
        if (burst > 1) return;
        dds.write_flush(handle);
        Promise.resolve().then(endBurst);
      },
      subscriptionCount: () => Math.max(0, dds.get_matched_subscriptions(handle, null, 0)),
      close: this.endpoints.add({ close }),
    };
  }

  reader<Item>(topic: string, codec: Codec, qos: EndpointQos, consumer: SampleConsumer<Item>): Entity {
    const { handle, close } = this.#create('reader', topic, codec, qos);
    const reader = new BatchReader(handle, qos.depth, consumer);
    const unwatch = watchDiscards(topic, (cause) => {
      consumer.drops.add(cause);
      consumer.drops.report();
    });
    const stopAndClose = (): void => {
      unwatch();
      reader.stop();
      close();
    };
    return { handle, close: this.endpoints.add({ close: stopAndClose }) };
  }

  close(): Promise<void> {
    this.#closing ??= this.#acknowledged().then(() => {
      this.endpoints.close();
      clearTimeout(this.#announcing);
      deleteParticipant(this.participant);
    });
    return this.#closing;
  }

  async #acknowledged(): Promise<void> {
    const deadline = performance.now() + ACKNOWLEDGE_MS;
    for (const writer of this.#entities.writer) {
      while (dds.wait_for_acks(writer, 0) < 0 && performance.now() < deadline) await sleep(POLL_MS);
    }
  }

  #create(kind: 'reader' | 'writer', name: string, codec: Codec, wanted: EndpointQos): Entity {
    const doing = `${kind === 'writer' ? 'publish on' : 'subscribe to'} ${name}`;
    const topic = check(dds.create_topic(this.participant, codec.descriptor, name, null, null), doing);
    const handle = withQos((qos) => {
      setEndpointQos(qos, wanted);
      return dds[`create_${kind}`](this.participant, topic, qos, kind === 'reader' ? listener : null);
    });
    if (handle < 0) dds.delete(topic);
    check(handle, doing);
    this.#entities[kind].add(handle);
    this.#announceSoon();
    const close = (): void => {
      this.#entities[kind].delete(handle);
      dds.delete(handle);
      dds.delete(topic);
      this.#announceSoon();
    };
    return { handle, close };
  }

  /** One announcement covers all the endpoints that are made together. */
  #announceSoon(): void {
    this.#announcing ??= setTimeout(() => {
      this.#announcing = undefined;
      this.#discovery.publish(announcement(this.options, this.participant, this.#entities));
    }, ANNOUNCE_DELAY_MS);
  }
}
