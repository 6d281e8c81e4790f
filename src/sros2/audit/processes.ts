import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Validation } from '../../core/boundary/provider.js';
import { partiesOf } from '../../core/manifest/parties.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { accountOf } from '../../os/accounts.js';
import { conclude, fault, type Waiver, waiverFor } from './findings.js';

const SCAN_MS = 1000;

interface RosProcess {
  pid: string;
  uid: number;
  enclave: string;
}

/**
 * The ROS 2 processes on this host that use one keystore, as far as /proc shows them. It catches a proposer that was
 * started as the wrong user by mistake; one that hides is covered only by the proof's stated assumption.
 */
export class RosProcesses {
  #found: RosProcess[] = [];
  /** How often each process was seen without this keystore. Twice rules it out: once may be before its exec. */
  #unrelated = new Map<string, number>();
  #scanAt = -Infinity;
  readonly #uids = new Map<string, number | undefined>();

  constructor(private readonly keystore: string) {}

  /** Adds a finding for each proposer that runs as another user than its declared one. It never waits for a scan. */
  judge(validation: Validation, manifest: Manifest, waivers: Waiver[]): Validation {
    if (performance.now() - this.#scanAt > SCAN_MS) this.#scan();
    if (this.#found.length === 0) return validation;
    const faults = partiesOf(manifest).flatMap(({ id, isolation: { credentials, user } }) => {
      const wrong = this.#found.find(
        ({ enclave, uid }) => enclave === credentials && user && uid !== this.#uidOf(user),
      );
      if (!wrong || waiverFor({ code: 'shared-user', subject: credentials }, waivers)) return [];
      const message = `Proposer ${id} is declared as user ${user}, but process ${wrong.pid} uses its enclave as uid ${wrong.uid}.`;
      return fault('shared-user', { file: null }, message, credentials);
    });
    if (faults.length === 0) return validation;
    const findings = [...conclude(faults, []).findings, ...validation.findings];
    return { ...validation, exclusive: false, proposerBlocked: false, findings };
  }

  async #scan(): Promise<void> {
    this.#scanAt = Infinity;
    const pids = (await readdir('/proc').catch(() => [])).filter((name) => /^\d+$/.test(name));
    const found: RosProcess[] = [];
    const unrelated = new Map<string, number>();
    for (const pid of pids) {
      const sightings = this.#unrelated.get(pid) ?? 0;
      const known = this.#found.find((each) => each.pid === pid);
      const seen = known ?? (sightings < 2 ? await this.#inspect(pid).catch(() => 'unrelated') : 'unrelated');
      if (typeof seen === 'object') found.push(seen);
      if (seen === 'unrelated') unrelated.set(pid, sightings + 1);
    }
    this.#found = found;
    this.#unrelated = unrelated;
    this.#scanAt = performance.now();
    this.#uids.clear();
  }

  #uidOf(user: string): number | undefined {
    if (!this.#uids.has(user)) this.#uids.set(user, accountOf(user)?.uid);
    return this.#uids.get(user);
  }

  /** `no-dds` is a process that has this keystore but has not loaded DDS, such as a shell, sudo or a launcher. */
  async #inspect(pid: string): Promise<RosProcess | 'no-dds' | 'unrelated'> {
    const read = (file: string) => readFile(`/proc/${pid}/${file}`, 'utf8');
    const environment = `\0${await read('environ')}`;
    const variable = (name: string) => environment.split(`\0${name}=`)[1]?.split('\0')[0];
    const keystore = variable('ROS_SECURITY_KEYSTORE');
    if (!keystore) return 'unrelated';
    const itsKeystore = await realpath(resolve(`/proc/${pid}/cwd`, keystore));
    if (itsKeystore !== (await realpath(this.keystore))) return 'unrelated';
    const enclave =
      variable('ROS_SECURITY_ENCLAVE_OVERRIDE') || /\0(?:-e|--enclave)\0([^\0]+)/.exec(await read('cmdline'))?.[1];
    if (!enclave) return 'unrelated';
    if (!/librmw_\w+_cpp\.so/.test(await read('maps'))) return 'no-dds';
    const { uid } = await stat(`/proc/${pid}`);
    return { pid, uid, enclave };
  }
}
