import { MAX_MESSAGE_BYTES } from './limits.js';

/**
 * What both drivers put in the `Internal` element of Cyclone DDS's configuration.
 * A large best-effort message is lost unless the socket holds it whole; Linux grants at most `net.core.rmem_max`.
 * Closing a writer must not wait for a stalled reader, hence no lingering.
 */
export const CYCLONE_INTERNAL = [
  `<MaxSampleSize>${MAX_MESSAGE_BYTES}B</MaxSampleSize>`,
  `<SocketReceiveBufferSize max="${MAX_MESSAGE_BYTES}B"/>`,
  '<WriterLingerDuration>0s</WriterLingerDuration>',
].join('');
