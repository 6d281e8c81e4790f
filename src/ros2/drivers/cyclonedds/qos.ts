import koffi from 'koffi';
import type { Peer, Qos } from '../driver.js';
import { toMilliseconds, toNanoseconds } from '../time.js';
import { dds } from './library.js';

const KEEP_LAST = 0;
const UNLIMITED = -1;
const AUTOMATIC = 0;
const FOREVER = 2n ** 63n - 1n;

export interface EndpointQos extends Qos {
  userData?: string;
}

export function withQos(use: (qos: bigint) => number): number {
  const qos = dds.create_qos();
  try {
    return use(qos);
  } finally {
    dds.delete_qos(qos);
  }
}

/** A keep-last writer overwrites what a reader has not acknowledged, so it never waits for one. */
export function setEndpointQos(qos: bigint, { reliable, latched, depth, leaseMs, userData }: EndpointQos): void {
  dds.qset_history(qos, KEEP_LAST, depth);
  dds.qset_reliability(qos, Number(reliable), 0);
  dds.qset_durability(qos, Number(latched));
  if (latched) dds.qset_durability_service(qos, 0, KEEP_LAST, depth, UNLIMITED, UNLIMITED, UNLIMITED);
  if (leaseMs !== undefined) dds.qset_liveliness(qos, AUTOMATIC, toNanoseconds(leaseMs));
  dds.qset_writer_data_lifecycle(qos, false);
  if (userData) setUserData(qos, userData);
}

export function setUserData(qos: bigint, text: string): void {
  dds.qset_userdata(qos, text, Buffer.byteLength(text));
}

export function readEndpointQos(qos: bigint): Omit<Peer, 'type'> {
  const reliability = new Int32Array(1);
  const durability = new Int32Array(1);
  const lease = BigInt64Array.of(FOREVER);
  dds.qget_reliability(qos, reliability, null);
  dds.qget_durability(qos, durability);
  dds.qget_liveliness(qos, null, lease);
  const leaseMs = lease[0] === FOREVER ? Infinity : toMilliseconds(lease[0] as bigint);
  return { reliable: reliability[0] !== 0, latched: durability[0] !== 0, leaseMs };
}

export function readUserData(qos: bigint): string {
  const copy = new BigUint64Array(1);
  const size = new BigUint64Array(1);
  if (!dds.qget_userdata(qos, copy, size) || size[0] === 0n) return '';
  const text = koffi.decode.string(copy[0]);
  dds.free(copy[0]);
  return text;
}
