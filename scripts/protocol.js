// Writes protocol/: JSON Schemas from the program's own definitions, and test vectors. Run it after `npm run build`.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { BundleSchema } from '../dist/core/manifest/bundle.js';
import { ManifestSchema } from '../dist/core/manifest/schema.js';
import { ApprovalSchema } from '../dist/core/protocol/approval.js';
import { DirectiveSchema, RevocationSchema, StatusSchema } from '../dist/core/protocol/control.js';
import { EnvelopeSchema } from '../dist/core/protocol/envelope.js';
import { ReceiptSchema } from '../dist/core/protocol/receipt.js';
import { CheckpointSchema } from '../dist/core/store/chain.js';
import { TrustSchema } from '../dist/deployment/keys/trust.js';
import { AUTHORIZATIONS, CANONICAL, DOCUMENTS, SETUP } from '../test/core/protocol/vectors.js';

const SCHEMAS = {
  approval: ApprovalSchema,
  bundle: BundleSchema,
  checkpoint: CheckpointSchema,
  directive: DirectiveSchema,
  envelope: EnvelopeSchema,
  manifest: ManifestSchema,
  receipt: ReceiptSchema,
  revocation: RevocationSchema,
  status: StatusSchema,
  trust: TrustSchema,
};

/** The program fills in defaults before it checks; an editor does not, so to it those keys are optional. */
function withOptionalDefaults(_, part) {
  if (!Array.isArray(part?.required)) return part;
  return { ...part, required: part.required.filter((name) => part.properties[name].default === undefined) };
}

const lines = (items) => items.map((item) => `${JSON.stringify(item)}\n`).join('');
const schemaFile = ([name, schema]) => {
  const published = { $schema: 'http://json-schema.org/draft-07/schema#', title: `Interlock ${name}`, ...schema };
  return [`${name}.schema.json`, `${JSON.stringify(published, withOptionalDefaults, 2)}\n`];
};

export const FOLDER = fileURLToPath(new URL('../protocol', import.meta.url));
export const FILES = {
  ...Object.fromEntries(Object.entries(SCHEMAS).map(schemaFile)),
  'vectors/setup.json': `${JSON.stringify(SETUP, null, 2)}\n`,
  'vectors/canonical.jsonl': lines(CANONICAL),
  'vectors/documents.jsonl': lines(DOCUMENTS),
  'vectors/authorizations.jsonl': lines(AUTHORIZATIONS),
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [name, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(FOLDER, name)), { recursive: true });
    writeFileSync(join(FOLDER, name), text);
  }
}
