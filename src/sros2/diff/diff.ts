import { type Holding, Holdings } from '../audit/holdings.js';
import type { Enclave, Keystore } from '../audit/keystore.js';
import { memo } from '../audit/memo.js';
import { grantsInForce } from '../documents/evaluate.js';
import type { Governance } from '../documents/governance.js';
import { MODELS, type ModelName } from '../documents/models.js';
import { loadVerified, UNVERIFIABLE } from '../keystore/verified.js';
import { weakeningsOf } from './governance.js';
import { type Gain, gainsOf } from './grants.js';
import { Representatives } from './names.js';

/** One thing that the new keystore allows and the old did not. `topic` is an example where a wildcard is the cause. */
export interface Widening extends Partial<Omit<Gain, 'line'>> {
  kind: 'grant' | 'enclave' | 'governance' | 'trust';
  enclave?: string;
  /** The readings of the documents under which it holds. */
  models: ModelName[];
  file: string | null;
  line: number | null;
  message: string;
}

/** All that the keystore in `newPath` allows beyond the one in `oldPath`. Throws unless both can be verified. */
export async function diffKeystores(oldPath: string, newPath: string): Promise<Widening[]> {
  const load = (path: string) => loadVerified(path, [...UNVERIFIABLE, 'bad-certificate']);
  const old = await load(oldPath);
  const next = await load(newPath);
  const grants = [...grantWidenings(old, next)];
  // A wide backup that lies in the old keystore must not excuse putting that grant into use.
  const used = inUse(old);
  const revived = used.permissions.length < old.permissions.length ? grantWidenings(used, inUse(next)) : [];
  return merged([...trustWidenings(old, next), ...governanceWidenings(old, next), ...grants, ...revived]);
}

function inUse(keystore: Keystore): Keystore {
  const documents = [...keystore.enclaves.values()].flatMap(({ permissions }) => permissions ?? []);
  return { ...keystore, permissions: [...new Set(documents)] };
}

/** Judges each enclave by every grant that it could present, its own or borrowed. A later expiry is no widening. */
export function* grantWidenings(old: Keystore, next: Keystore): Generator<Widening> {
  const before = new Holdings(old);
  const after = new Holdings(next);
  const names = new Representatives();
  const current = new Map<Holding, boolean>();
  const isCurrent = (holding: Holding) =>
    memo(current, holding, () => {
      const { document, model, enclave, grant } = holding;
      return grantsInForce(document.readings[model.name], enclave.subject as string, next.at, model).includes(grant);
    });
  for (const holding of next.permissions.flatMap((document) => after.of(document))) {
    const { enclave, document, grant, model, borrowed } = holding;
    const start = Math.max(next.at, grant.notBefore.utc);
    const inTime = (each: Holding) => isCurrent(each) || (!isCurrent(holding) && each.grant.notBefore.utc <= start);
    const earlier = before.heldBy(enclave.name).filter((each) => each.model === model && inTime(each));
    const earlierGrants = earlier.map((each) => each.grant);
    for (const gain of gainsOf(grant, earlierGrants, model, names, document.file)) {
      const { operation, topic, domain, partition } = gain;
      const act = topic ? `${operation} ${topic} in domain ${domain}` : `join domain ${domain}`;
      let message = `${enclave.name} can ${act}`;
      if (partition) message += `, partition ${partition}`;
      if (borrowed) message += `, with the grant of ${grant.subject}`;
      yield { kind: 'grant', enclave: enclave.name, ...gain, models: [model.name], file: document.file, message };
    }
  }
}

function* governanceWidenings(old: Keystore, next: Keystore): Generator<Widening> {
  const names = new Representatives();
  const usual = old.governance ?? [...old.enclaves.values()][0]?.governance;
  const pairs = new Map<Governance, Set<Governance>>();
  for (const { name = '', governance } of [{ governance: next.governance }, ...next.enclaves.values()] as Enclave[]) {
    const earlier = old.enclaves.get(name)?.governance ?? usual;
    if (governance && earlier) memo(pairs, governance, () => new Set()).add(earlier);
  }
  for (const [governance, all] of pairs) {
    for (const model of MODELS) {
      for (const { what, ...where } of [...all].flatMap((earlier) => weakeningsOf(earlier, governance, model, names))) {
        yield { kind: 'governance', ...where, models: [model.name], file: governance.file, message: what };
      }
    }
  }
}

/** New identities, ones that were shut out, and keys that two parties have come to share. */
function* trustWidenings(old: Keystore, next: Keystore): Generator<Widening> {
  const widening = (kind: Widening['kind'], file: string | null, message: string, enclave?: string): Widening => {
    return { kind, enclave, models: MODELS.map(({ name }) => name), file, line: null, message };
  };
  const had = faultsOf(old);
  const has = faultsOf(next);
  for (const { code, subject, file, message } of next.faults) {
    const shared = code === 'shared-ca' || code === 'shared-key';
    if (shared && !had.has(`${code} ${subject}`)) yield widening('trust', file, message.replace(/\.$/, ''), subject);
  }
  const sameCa = old.authorities[0]?.publicKey === next.authorities[0]?.publicKey;
  const bySerial = new Map([...old.enclaves.values()].map(({ name, certificate }) => [certificate?.serial, name]));
  for (const { name, folder = null, revocations } of next.enclaves.values()) {
    const expired = `expired-certificate ${name}`;
    if (!old.enclaves.has(name)) yield widening('enclave', folder, `${name} is a new enclave`, name);
    if (had.has(expired) && !has.has(expired)) yield widening('enclave', folder, `${name} is in date again`, name);
    for (const serial of old.enclaves.get(name)?.revocations?.serials ?? []) {
      const holder = next.enclaves.get(bySerial.get(serial) ?? '');
      const serials = [sameCa ? serial : undefined, holder?.certificate?.serial];
      if (serials.every((each) => !each || revocations?.serials.has(each))) continue;
      yield widening('trust', folder, `${name} no longer revokes ${holder?.name ?? `certificate ${serial}`}`, name);
    }
  }
}

function faultsOf({ faults }: Keystore): Set<string> {
  return new Set(faults.map(({ code, subject }) => `${code} ${subject}`));
}

function merged(widenings: Widening[]): Widening[] {
  const distinct = new Map<string, Widening>();
  for (const each of widenings) {
    const first = memo(distinct, `${each.file}:${each.line}:${each.message}`, () => each);
    first.models = [...new Set([...first.models, ...each.models])];
  }
  return [...distinct.values()];
}
