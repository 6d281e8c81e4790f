import { grantsInForce } from '../documents/evaluate.js';
import { MODELS, type Model, SPEC } from '../documents/models.js';
import { allGrants, type Grant, type Permissions } from '../documents/permissions.js';
import { grantWords, isLoose, subjectMatch, subjectWords } from '../documents/subject.js';
import type { Enclave, Keystore } from './keystore.js';
import { memo } from './memo.js';

/** A grant that a peer would apply to an enclave that presents its document, now or later. */
export interface Holding {
  enclave: Enclave;
  document: Permissions;
  grant: Grant;
  model: Model;
  /** The grant is for another subject. */
  borrowed: boolean;
}

/** How the name starts of a subject that has a grant, and no certificate in the keystore. */
const STRANGER = 'subject ';

/**
 * Signed files are not secret, so every certificate is judged against every grant. Each certificate is filed under its
 * rarest word, and a grant looks only under the words that it has, which keeps that linear.
 */
export class Holdings {
  private readonly byWord = new Map<string, Enclave[]>();
  private readonly byDocument = new Map<Permissions, Holding[]>();
  private readonly strangers = new Map<string, Enclave>();
  private readonly documentsByWord = new Map<string, Set<Permissions>>();
  /** Documents with a grant that fits certificates whose words it lacks, so that it is tried with them all. */
  private readonly loose = new Set<Permissions>();
  private readonly byEnclave = new Map<string, Holding[]>();

  constructor(private readonly keystore: Keystore) {
    const counts = new Map<string, number>();
    const filed = [...keystore.enclaves.values()].map((enclave) => ({
      enclave,
      words: subjectWords(enclave.subject ?? ''),
    }));
    for (const { words } of filed) for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
    for (const { enclave, words } of filed) {
      const [rarest] = words.sort((one, other) => (counts.get(one) as number) - (counts.get(other) as number));
      if (rarest) memo(this.byWord, rarest, () => []).push(enclave);
    }
    for (const document of keystore.permissions) {
      const subjects = new Set(allGrants(document).map(({ subject }) => subject));
      if ([...subjects].some(isLoose)) this.loose.add(document);
      for (const word of [...subjects].flatMap(grantWords))
        memo(this.documentsByWord, word, () => new Set()).add(document);
    }
  }

  of(document: Permissions): Holding[] {
    return memo(this.byDocument, document, () => MODELS.flatMap((model) => this.under(document, model)));
  }

  heldBy(name: string): Holding[] {
    return memo(this.byEnclave, name, () => {
      const words = subjectWords(this.keystore.enclaves.get(name)?.subject ?? name.replace(STRANGER, ''));
      const [fewest = []] = words
        .map((word) => this.documentsByWord.get(word) ?? new Set<Permissions>())
        .sort((one, other) => one.size - other.size);
      return [...new Set([...fewest, ...this.loose])]
        .flatMap((document) => this.of(document))
        .filter(({ enclave }) => enclave.name === name);
    });
  }

  private under(document: Permissions, model: Model): Holding[] {
    const offers = new Map<Enclave, Grant[]>();
    for (const grant of document.readings[model.name]) {
      for (const enclave of this.candidates(grant.subject)) memo(offers, enclave, () => []).push(grant);
    }
    return [...offers].flatMap(([enclave, grants]) => {
      const subject = enclave.subject as string;
      return grantsInForce(grants, subject, this.keystore.at, model, true).map((grant) => {
        const borrowed = subjectMatch(grant.subject, subject, SPEC) === 'no';
        return { enclave, document, grant, model, borrowed };
      });
    });
  }

  /** A grant for a certificate that is not in the keystore counts under its subject: someone else may hold it. */
  private candidates(subject: string): Enclave[] {
    const words = isLoose(subject) ? this.byWord.keys() : new Set(grantWords(subject));
    const found = [...words].flatMap((word) => this.byWord.get(word) ?? []);
    if (found.some((enclave) => subjectMatch(subject, enclave.subject as string, SPEC) === 'yes')) return found;
    const name = subject.trim();
    return [...found, memo(this.strangers, name, () => ({ name: `${STRANGER}${name}`, subject: name }))];
  }
}
