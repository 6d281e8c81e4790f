// The system's Cyclone DDS, by its public C API. Addresses travel as numbers, which is cheaper than BigInt.
import { existsSync, realpathSync } from 'node:fs';
import { endianness } from 'node:os';
import { dirname, join } from 'node:path';
import koffi from 'koffi';
import { InterlockError } from '../../../core/errors.js';

type Library = ReturnType<typeof koffi.load>;
type Call = (...values: (number | bigint | string | boolean | ArrayBufferView | null)[]) => number;

const INSTALL = 'Install Cyclone DDS 0.10 (apt-get install libddsc0debian), or source ROS 2 and use rclnodejs.';

if (process.platform !== 'linux' || endianness() !== 'LE' || koffi.sizeof('void *') !== 8) {
  throw new InterlockError('usage', 'The embedded driver needs 64-bit little-endian Linux.');
}

/** Without `deep`, these libraries would bind to the OpenSSL inside Node. */
const load = (file: string) => koffi.load(file, { deep: true });

function bind<Name extends string>(library: Library, prefix: string, signatures: Record<Name, string>) {
  const calls = Object.entries<string>(signatures).map(([name, signature]) => {
    const [result, ...parameters] = signature.replaceAll('address', 'uintptr_t').split(/[(), ]+/);
    return [name, library.func(prefix + name, result as string, parameters.filter(Boolean))];
  });
  return Object.fromEntries(calls) as Record<Name, Call>;
}

export const systemLibrary = koffi.load('libc.so.6');
export const libc = bind(systemLibrary, '', {
  dladdr: 'int(address, void*)',
  fdopen: 'address(int, str)',
  memcpy: 'void(address, address, size_t)',
  pipe2: 'int(void*, int)',
  read: 'long(int, void*, size_t)',
  setbuf: 'void(address, address)',
});

/** The C API reports no version, so it is read from the name of the file that was loaded. */
function findLibrary(): { library: Library; folder: string } {
  let problem = 'The Cyclone DDS library was not found.';
  for (const name of ['libddsc.so.0debian', 'libddsc.so.0']) {
    let library: Library;
    try {
      library = load(name);
    } catch {
      continue;
    }
    const info = new BigUint64Array(4);
    libc.dladdr(library.symbol('dds_create_participant'), info);
    const file = realpathSync(koffi.decode.string(info[0]));
    if (/\.so\.0\.10\.\d+$/.test(file)) return { library, folder: dirname(file) };
    problem = `${file} is not Cyclone DDS 0.10, whose memory layouts the embedded driver relies on.`;
  }
  throw new InterlockError('usage', `${problem} ${INSTALL}`);
}

const { library, folder } = findLibrary();

function loadPlugin(name: string): { file: string; library: Library } {
  const file = ['libddsc0debian', '.'].map((sub) => join(folder, sub, `libdds_security_${name}.so`)).find(existsSync);
  if (!file) throw new InterlockError('usage', `The Cyclone DDS in ${folder} has no security plugins. ${INSTALL}`);
  return { file, library: load(file) };
}

export const plugins = { auth: loadPlugin('auth'), access: loadPlugin('ac'), crypto: loadPlugin('crypto') };

export const dds = bind(library, 'dds_', {
  builtintopic_free_endpoint: 'void(address)',
  create_domain: 'int(uint, str)',
  create_listener: 'address(address)',
  create_participant: 'int(uint, address, address)',
  create_qos: 'address()',
  create_reader: 'int(int, int, address, address)',
  create_topic: 'int(int, address, str, address, address)',
  create_writer: 'int(int, int, address, address)',
  delete: 'int(int)',
  delete_qos: 'void(address)',
  free: 'void(address)',
  get_guid: 'int(int, void*)',
  get_instance_handle: 'int(int, void*)',
  get_liveliness_changed_status: 'int(int, void*)',
  get_matched_publication_data: 'address(int, uint64)',
  get_matched_publications: 'int(int, void*, size_t)',
  get_matched_subscription_data: 'address(int, uint64)',
  get_matched_subscriptions: 'int(int, void*, size_t)',
  lset_data_available: 'void(address, address)',
  qget_durability: 'bool(address, void*)',
  qget_liveliness: 'bool(address, void*, void*)',
  qget_reliability: 'bool(address, void*, void*)',
  qget_userdata: 'bool(address, void*, void*)',
  qset_durability: 'void(address, int)',
  qset_durability_service: 'void(address, int64, int, int, int, int, int)',
  qset_history: 'void(address, int, int)',
  qset_liveliness: 'void(address, int, int64)',
  qset_prop: 'void(address, str, str)',
  qset_reliability: 'void(address, int, int64)',
  qset_userdata: 'void(address, str, size_t)',
  qset_writer_data_lifecycle: 'void(address, bool)',
  return_loan: 'int(int, address, int)',
  set_log_file: 'void(address)',
  strretcode: 'str(int)',
  take: 'int(int, address, address, size_t, uint)',
  takecdr: 'int(int, address, uint, address, uint)',
  wait_for_acks: 'int(int, int64)',
  write: 'int(int, address)',
  write_flush: 'void(int)',
});

/** The serialized samples that `dds_takecdr` gives, from dds/ddsi/ddsi_serdata.h. */
export const serdata = bind(library, 'ddsi_serdata_', {
  size: 'uint(address)',
  to_ser_ref: 'address(address, size_t, size_t, address)',
  to_ser_unref: 'void(address, address)',
  unref: 'void(address)',
});
