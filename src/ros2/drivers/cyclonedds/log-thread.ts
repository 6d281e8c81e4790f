// Receives Cyclone's log, and copies it to the pipe that it is given. It posts the address of its callback once.
//
// The Cyclone thread that logs waits until JavaScript has run the callback. On the main thread that would deadlock,
// because the main thread calls Cyclone and waits for its threads in turn. This thread does nothing else.
import { writeSync } from 'node:fs';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import koffi from 'koffi';
import { attempt } from '../../../core/errors.js';

const LOG_DATA = koffi.struct('dds_log_data_t', {
  priority: 'uint32',
  domid: 'uint32',
  file: 'void *',
  line: 'uint32',
  function: 'void *',
  message: 'void *',
  size: 'size_t',
  hdrsize: 'size_t',
});
const LOG_WRITE_FN = koffi.pointer(koffi.proto('void dds_log_write_fn_t(void *argument, void *data)'));

function copyLine(_argument: null, data: bigint): void {
  const { message, size } = koffi.decode(data, LOG_DATA);
  // A line that does not fit in the pipe is dropped, so a flood neither takes memory nor waits for the main thread.
  attempt(() => writeSync(workerData, `${koffi.decode.string(message, size)}\n`));
}

const mainThread = parentPort as MessagePort;
mainThread.postMessage(koffi.register(copyLine, LOG_WRITE_FN));
// The callback alone would not keep this thread running.
mainThread.ref();
