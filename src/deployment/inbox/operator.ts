import { attempt, InterlockError } from '../../core/errors.js';
import { storedBundle } from '../../core/manifest/bundle.js';
import type { Approval } from '../../core/protocol/approval.js';
import { canonical, digest } from '../../core/protocol/canonical.js';
import { REVOCATION } from '../../core/protocol/control.js';
import { PROTOCOL_VERSION } from '../../core/protocol/fields.js';
import type { Signed } from '../../core/protocol/packet.js';
import { keyId, type Signer, seal } from '../../core/protocol/signing.js';
import { type Pending, pendingIn } from '../../core/runtime/approvals.js';
import { recordNumberOf } from '../../core/runtime/records.js';
import { BUILD_AND_ACTIVATE } from '../bundles/read.js';
import { loadSigner, readTrust } from '../keys/trust.js';
import { openLog } from '../log-export.js';
import { postToInbox } from './inbox.js';
import { withoutRevoked } from './revocations.js';

/** The proposals that wait for a person, oldest first. */
export function pendingApprovals(dir: string): Pending[] {
  const { database } = openLog(dir);
  const pending = pendingIn(database).filter(({ expires }) => expires > Date.now());
  database.close();
  return pending;
}

/** Signs the action that `pending` shows, and leaves the approval for the runtime. Gives its file. */
export function approve(dir: string, pending: Pending, approver?: string): string {
  if (digest(canonical(pending.authorized)) !== pending.request.parameters_digest) {
    const message = `the action of ${pending.decision_id} does not match its digest; do not trust this log`;
    throw new InterlockError('refused', message);
  }
  const signer = approverSigner(dir, approver);
  const times = { iat: Date.now(), exp: pending.expires };
  const approval: Approval = { ...pending.request, protocol_version: PROTOCOL_VERSION, ...times, kid: signer.kid };
  return postToInbox(dir, 'approval', seal('approval', approval, signer));
}

/** A key that the live bundle lists comes first: a newer one counts only from the next bundle on. */
function approverSigner(dir: string, approver: string | undefined): Signer {
  const { database } = openLog(dir);
  const live = database.get<Signed>('bundle');
  database.close();
  const inBundle = new Set(live && storedBundle(live).keys.map(({ public_key }) => public_key));
  const keys = withoutRevoked(dir, readTrust(dir));
  const known = keys.filter(({ public_key }) => inBundle.has(public_key));
  const signer =
    attempt(() => loadSigner(dir, known, 'approver', approver)) ?? loadSigner(dir, keys, 'approver', approver);
  if (inBundle.has(signer.publicKey)) return signer;
  const fix = `run ${BUILD_AND_ACTIVATE} first`;
  throw new InterlockError('refused', `the live bundle does not list approver key ${signer.kid}; ${fix}`);
}

export type Revoked =
  { type: 'revoke_key'; key: string } | { type: 'revoke_decision'; decision_id: string } | { type: 'floor' };

/** Signs a revocation and leaves it for the nodes. It cannot be undone. Gives its file. */
export function revoke(dir: string, what: Revoked): string {
  const trust = readTrust(dir);
  const signer = loadSigner(dir, withoutRevoked(dir, trust), 'operator');
  const refuse = (message: string): InterlockError => new InterlockError('usage', message);
  if (what.type === 'revoke_key') {
    if (!trust.some(({ public_key }) => keyId(public_key) === what.key)) {
      throw refuse(`no key has the id ${what.key}; see \`interlock key list\``);
    }
    if (what.key === signer.kid) {
      throw refuse('that is the key that would sign this; first run `interlock key rotate operator`');
    }
  }
  const revocation = { protocol_version: PROTOCOL_VERSION, ...what, iat: Date.now(), kid: signer.kid };
  if (!REVOCATION.conforms(revocation) || (what.type === 'revoke_decision' && !recordNumberOf(what.decision_id))) {
    throw refuse('that is no decision id; they look like 1f2e3d4c-57');
  }
  return postToInbox(dir, 'revocation', seal('control', revocation, signer));
}
