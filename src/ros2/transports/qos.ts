import type { Qos } from '../drivers/driver.js';

export const READER_QOS: Qos = { reliable: true, latched: false, depth: 2048 };

/** Cyclone DDS asks for no acknowledgement while a writer streams, so a writer holds its whole depth in memory. */
export const WRITER_QOS: Qos = { ...READER_QOS, depth: 128 };
