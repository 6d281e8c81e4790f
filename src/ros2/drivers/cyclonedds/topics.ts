import type { Struct } from '../../../core/policy/shape.js';
import type { ReaderOptions } from '../base-driver.js';
import type { Sample, Subscription } from '../driver.js';
import { Drops } from '../limits.js';
import { Codec } from './codec.js';
import { dds } from './library.js';
import type { Node } from './node.js';

export function subscribe(
  node: Node,
  topic: string,
  shape: Struct,
  options: ReaderOptions,
  receive: (samples: Sample[]) => void,
): Subscription {
  const { decode } = options;
  const drops = new Drops(options);
  const { handle, close } = node.reader<Sample>(`rt${topic}`, new Codec(shape), options, {
    drops,
    convert: ({ cdr, sentAt, writer }) => drops.attempt(() => ({ ...decode(cdr()), sentAt, writer: String(writer) })),
    receive,
  });
  // A `dds_liveliness_changed_status_t`, which starts with the count of matched writers that are alive.
  const status = new Uint32Array(6);
  const alive = (): number => (dds.get_liveliness_changed_status(handle, status) < 0 ? 0 : (status[0] as number));
  const matched = (): number => Math.max(0, dds.get_matched_publications(handle, null, 0));
  return { publishers: options.leaseMs === undefined ? matched : alive, close };
}
