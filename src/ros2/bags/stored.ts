/** The most bytes that one message, or one MCAP record or chunk, may take once it is decompressed. */
export const MAX_RECORD_BYTES = 1 << 28;

/** A topic as one file of a bag describes it. */
export interface StoredTopic {
  file: string;
  name: string;
  type: string;
  /** How its messages are serialized. ROS 2 writes `cdr`. */
  serialization: string;
  /** The text that defines its type. The encoding is `ros2msg`, `ros2idl`, or something else if there is none. */
  definition?: { encoding: string; text: string };
}

/** A message that is not yet decoded. Its times are in nanoseconds. */
export interface StoredMessage {
  topic: StoredTopic;
  receivedNs: bigint;
  /** Zero where the bag does not have it. */
  sentNs: bigint;
  data: Uint8Array;
}

/** Whether to read the topic of this name, as the file spells it. */
export type TopicFilter = (name: string) => boolean;

export function requireWithinLimit(bytes: number | bigint, what: string): void {
  if (bytes > MAX_RECORD_BYTES) throw new Error(`${what} is larger than ${MAX_RECORD_BYTES >> 20} MiB`);
}
