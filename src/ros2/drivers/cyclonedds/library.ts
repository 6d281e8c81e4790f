// Every C function and struct that the driver uses. Each is declared in Cyclone's installed headers or in a man page.
import { existsSync, realpathSync } from 'node:fs';
import { endianness } from 'node:os';
import { dirname, join } from 'node:path';
import koffi, { type LibraryHandle } from 'koffi';
import { attempt, InterlockError } from '../../../core/errors.js';

const INSTALL = 'Install Cyclone DDS 0.10 (apt-get install libddsc0debian), or source ROS 2 and use rclnodejs.';

if (process.platform !== 'linux' || endianness() !== 'LE' || koffi.sizeof('void *') !== 8) {
  throw new InterlockError('usage', 'The embedded driver needs 64-bit little-endian Linux.');
}

const system = koffi.load('libc.so.6');
export const posix = {
  dladdr: system.func('int dladdr(void *address, void *info)'),
  fdopen: system.func('void *fdopen(int fd, str mode)'),
  pipe2: system.func('int pipe2(int *ends, int flags)'),
  read: system.func('long read(int fd, void *buffer, size_t size)'),
  setbuf: system.func('void setbuf(void *stream, void *buffer)'),
  putwAddress: system.symbol('putw'),
};

/** Without `deep`, these libraries would bind to the OpenSSL inside Node. */
function load(file: string): LibraryHandle {
  return koffi.load(file, { deep: true });
}

/** The C API reports no version, so it is read from the name of the file that was loaded. */
function findLibrary(): { library: LibraryHandle; folder: string } {
  let problem = 'The Cyclone DDS library was not found.';
  for (const name of ['libddsc.so.0debian', 'libddsc.so.0']) {
    const library = attempt(() => load(name));
    if (!library) continue;
    // A `Dl_info` is four pointers, and the first is to the file's name.
    const info = new BigUint64Array(4);
    posix.dladdr(library.symbol('dds_create_participant'), info);
    const file = realpathSync(koffi.decode.string(info[0]));
    if (/\.so\.0\.10\.\d+$/.test(file)) return { library, folder: dirname(file) };
    problem = `${file} is not Cyclone DDS 0.10, whose memory layouts the embedded driver relies on.`;
  }
  throw new InterlockError('usage', `${problem} ${INSTALL}`);
}

const { library, folder } = findLibrary();

function loadPlugin(name: string): { file: string; library: LibraryHandle } {
  const file = ['libddsc0debian', '.'].map((sub) => join(folder, sub, `libdds_security_${name}.so`)).find(existsSync);
  if (!file) throw new InterlockError('usage', `The Cyclone DDS in ${folder} has no security plugins. ${INSTALL}`);
  return { file, library: load(file) };
}

export const plugins = { auth: loadPlugin('auth'), access: loadPlugin('ac'), crypto: loadPlugin('crypto') };

const TYPE_META = koffi.struct({ data: 'void *', sz: 'uint32' });
koffi.struct('dds_topic_descriptor_t', {
  m_size: 'uint32',
  m_align: 'uint32',
  m_flagset: 'uint32',
  m_nkeys: 'uint32',
  m_typename: 'str',
  m_keys: 'void *',
  m_nops: 'uint32',
  m_ops: 'uint32 *',
  m_meta: 'str',
  type_information: TYPE_META,
  type_mapping: TYPE_META,
  restrict_data_representation: 'uint32',
});

export const SAMPLE_INFO = koffi.struct('dds_sample_info_t', {
  sample_state: 'int',
  view_state: 'int',
  instance_state: 'int',
  valid_data: 'bool',
  source_timestamp: 'int64',
  instance_handle: 'uint64',
  publication_handle: 'uint64',
  counts_and_ranks: koffi.array('uint32', 5),
});

export const BUILTIN_ENDPOINT = koffi.struct('dds_builtintopic_endpoint_t', {
  key: koffi.array('uint8', 16),
  participant_key: koffi.array('uint8', 16),
  participant_instance_handle: 'uint64',
  topic_name: 'str',
  type_name: 'str',
  qos: 'void *',
});

/** From dds/dds.h and the headers that it includes. An entity's handle and a return code are each an `int`. */
export const dds = {
  builtintopic_free_endpoint: library.func('void dds_builtintopic_free_endpoint(void *endpoint)'),
  create_domain: library.func('int dds_create_domain(uint32 domain, str config)'),
  create_listener: library.func('void *dds_create_listener(void *argument)'),
  create_participant: library.func('int dds_create_participant(uint32 domain, void *qos, void *listener)'),
  create_qos: library.func('void *dds_create_qos()'),
  create_reader: library.func('int dds_create_reader(int participant, int topic, void *qos, void *listener)'),
  create_topic: library.func(
    'int dds_create_topic(int, dds_topic_descriptor_t *, str name, void *qos, void *listener)',
  ),
  create_writer: library.func('int dds_create_writer(int participant, int topic, void *qos, void *listener)'),
  delete: library.func('int dds_delete(int entity)'),
  delete_qos: library.func('void dds_delete_qos(void *qos)'),
  free: library.func('void dds_free(void *memory)'),
  get_guid: library.func('int dds_get_guid(int entity, void *guid)'),
  get_instance_handle: library.func('int dds_get_instance_handle(int entity, uint64 *handle)'),
  get_liveliness_changed_status: library.func('int dds_get_liveliness_changed_status(int reader, void *status)'),
  get_matched_publication_data: library.func('void *dds_get_matched_publication_data(int reader, uint64 writer)'),
  get_matched_publications: library.func('int dds_get_matched_publications(int reader, uint64 *writers, size_t)'),
  get_matched_subscription_data: library.func('void *dds_get_matched_subscription_data(int writer, uint64 reader)'),
  get_matched_subscriptions: library.func('int dds_get_matched_subscriptions(int writer, uint64 *readers, size_t)'),
  lset_data_available: library.func('void dds_lset_data_available(void *listener, void *callback)'),
  qget_durability: library.func('bool dds_qget_durability(void *qos, int *kind)'),
  qget_liveliness: library.func('bool dds_qget_liveliness(void *qos, int *kind, int64 *lease)'),
  qget_reliability: library.func('bool dds_qget_reliability(void *qos, int *kind, int64 *blocking)'),
  qget_userdata: library.func('bool dds_qget_userdata(void *qos, void *value, size_t *size)'),
  qset_durability: library.func('void dds_qset_durability(void *qos, int kind)'),
  qset_durability_service: library.func('void dds_qset_durability_service(void *, int64, int, int, int, int, int)'),
  qset_history: library.func('void dds_qset_history(void *qos, int kind, int depth)'),
  qset_liveliness: library.func('void dds_qset_liveliness(void *qos, int kind, int64 lease)'),
  qset_prop: library.func('void dds_qset_prop(void *qos, str name, str value)'),
  qset_reliability: library.func('void dds_qset_reliability(void *qos, int kind, int64 blocking)'),
  qset_userdata: library.func('void dds_qset_userdata(void *qos, str value, size_t size)'),
  qset_writer_data_lifecycle: library.func('void dds_qset_writer_data_lifecycle(void *qos, bool autodispose)'),
  return_loan: library.func('int dds_return_loan(int reader, void *samples, int count)'),
  set_log_sink: library.func('void dds_set_log_sink(void *callback, void *argument)'),
  strretcode: library.func('str dds_strretcode(int code)'),
  take: library.func('int dds_take(int reader, void *samples, void *infos, size_t size, uint32 max)'),
  takecdr: library.func('int dds_takecdr(int reader, void *samples, uint32 max, void *infos, uint32 mask)'),
  wait_for_acks: library.func('int dds_wait_for_acks(int writer, int64 timeout)'),
  write: library.func('int dds_write(int writer, void *sample)'),
  write_flush: library.func('void dds_write_flush(int writer)'),
};

/** From dds/ddsi/ddsi_serdata.h. These are the only way to read and release what `dds_takecdr` returns. */
export const serdata = {
  size: library.func('uint32 ddsi_serdata_size(void *sample)'),
  to_ser_ref: library.func('void *ddsi_serdata_to_ser_ref(void *sample, size_t offset, size_t size, void *iovec)'),
  to_ser_unref: library.func('void ddsi_serdata_to_ser_unref(void *reference, void *iovec)'),
  unref: library.func('void ddsi_serdata_unref(void *sample)'),
};
