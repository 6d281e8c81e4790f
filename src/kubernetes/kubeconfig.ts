import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { promisify } from 'node:util';
import { parse, YAMLError } from 'yaml';
import { InterlockError, messageOf } from '../core/errors.js';

type Entry = Record<string, string | undefined>;
type Plugin = { apiVersion: string; command: string; args?: string[]; env?: { name: string; value: string }[] };
type Document = Record<string, ({ name: string } & Record<string, Entry>)[] | undefined>;
type Issued = { token?: string; clientCertificateData?: string; clientKeyData?: string; expirationTimestamp?: string };

/** Where an API server is, how to recognise it, and how to sign in. */
export interface ServerAccess {
  server: string;
  tls: { ca?: Buffer; cert?: Buffer | string; key?: Buffer | string; servername?: string };
  token?: string;
}

const UNSUPPORTED = ['insecure-skip-tls-verify', 'proxy-url', 'auth-provider', 'username', 'as', 'as-groups'];
const RENEW_BEFORE_MS = 60_000;

/** One named kubeconfig file. `KUBECONFIG`, `~/.kube` and a pod's own account are never consulted. */
export class Kubeconfig {
  #issued?: { plugin: string; status: Issued };

  constructor(readonly file: string) {}

  /** Reads the file and those that it names afresh, so that rotated credentials are used. */
  async access(signal: AbortSignal): Promise<ServerAccess> {
    try {
      return await this.#read(signal);
    } catch (cause) {
      // A syntax error goes on to quote the line, and with it perhaps a token.
      const message = cause instanceof YAMLError ? cause.message.split(':\n')[0] : messageOf(cause);
      throw new InterlockError('unreadable', `${this.file}: ${message}`);
    }
  }

  async #read(signal: AbortSignal): Promise<ServerAccess> {
    const document: Document | null = parse(await readFile(this.file, 'utf8'), { logLevel: 'error' });
    const entry = (kind: string, name: unknown): Entry => {
      const found = document?.[`${kind}s`]?.find((each) => each.name === name)?.[kind];
      if (found) return found;
      throw new Error(`it has no ${kind} named "${name ?? ''}". Set current-context to one with a cluster and a user.`);
    };
    const context = entry('context', document?.['current-context']);
    const cluster = entry('cluster', context.cluster);
    const user = entry('user', context.user);

    const unsupported = UNSUPPORTED.find((key) => cluster[key] || user[key]);
    if (unsupported) throw new Error(`${unsupported} is not supported. Remove it.`);
    if (!cluster.server?.startsWith('https://')) throw new Error('the server must be an https:// address.');

    const material = (from: Entry, key: string) => {
      const data = from[`${key}-data`];
      const path = from[key];
      if (data) return Buffer.from(data, 'base64');
      return path ? readFile(resolve(dirname(this.file), path)) : undefined;
    };
    const issued = user.exec ? await this.#runPlugin(user.exec as unknown as Plugin, signal) : {};
    return {
      server: cluster.server.replace(/\/+$/, ''),
      tls: {
        ca: await material(cluster, 'certificate-authority'),
        cert: issued.clientCertificateData ?? (await material(user, 'client-certificate')),
        key: issued.clientKeyData ?? (await material(user, 'client-key')),
        servername: cluster['tls-server-name'],
      },
      token: issued.token ?? (await material(user, 'tokenFile'))?.toString().trim() ?? user.token,
    };
  }

  async #runPlugin(exec: Plugin, signal: AbortSignal): Promise<Issued> {
    const plugin = JSON.stringify(exec);
    const kept = this.#issued?.plugin === plugin ? this.#issued.status : {};
    if (Date.parse(kept.expirationTimestamp ?? '') > Date.now() + RENEW_BEFORE_MS) return kept;

    const request = { apiVersion: exec.apiVersion, kind: 'ExecCredential', spec: { interactive: false } };
    const env = {
      ...process.env,
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify(request),
    };
    const command = exec.command.includes('/') ? resolve(dirname(this.file), exec.command) : exec.command;
    const { stdout } = await promisify(execFile)(command, exec.args ?? [], { env, signal });
    try {
      this.#issued = { plugin, status: { ...JSON.parse(stdout).status } };
    } catch {
      throw new Error(`the credential plugin ${exec.command} did not print an ExecCredential.`);
    }
    return this.#issued.status;
  }
}
