// Wakes the event loop for the readers that have data, and for no others.
//
// A reader's listener has the C signature (int reader, void *argument), and so has putw(int, FILE *). With putw as
// the listener, Cyclone's own thread writes the reader's handle to a pipe for each sample. Nothing polls, no thread
// waits for JavaScript, and unlike a waitset's timeout nothing depends on the wall clock.
import { dds, posix } from './library.js';
import { openPipe } from './pipe.js';

export interface WatchedReader {
  /** How many samples the listener has reported that are not yet taken. */
  pending: number;
  /** Does a bounded amount of work, and says whether more is left. */
  turn(): boolean;
}

/** The least that a pipe holds. After this many bytes, handles may have been dropped. */
const PIPE_BYTES = 4096;
const HANDLE_BYTES = 4;

/** By handle. */
const readers = new Map<number, WatchedReader>();
const due = new Set<WatchedReader>();
let scheduled = false;

const pipe = openPipe((handles) => {
  for (let at = 0; at < handles.length; at += HANDLE_BYTES) {
    const reader = readers.get(handles.readInt32LE(at));
    if (!reader) continue;
    reader.pending++;
    due.add(reader);
  }
  if (handles.length >= PIPE_BYTES) for (const reader of readers.values()) due.add(reader);
  if (!scheduled) runTurns();
});

const stream = posix.fdopen(pipe.writeEnd, 'w');
posix.setbuf(stream, null);
export const listener = dds.create_listener(stream);
dds.lset_data_available(listener, posix.putwAddress);

/** Gives each reader that is due one turn. Those with more to do wait until timers and sockets have had theirs. */
function runTurns(): void {
  scheduled = false;
  try {
    for (const reader of [...due]) {
      due.delete(reader);
      if (reader.turn()) due.add(reader);
    }
  } finally {
    scheduled = due.size > 0;
    if (scheduled) setImmediate(runTurns);
  }
}

export function watch(handle: number, reader: WatchedReader): void {
  readers.set(handle, reader);
}

export function unwatch(handle: number): void {
  readers.delete(handle);
}

/** An open node keeps the process alive. */
export function keepAlive(alive: boolean): void {
  if (alive) pipe.socket.ref();
  else pipe.socket.unref();
}
