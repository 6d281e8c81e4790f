import type { Status } from '../protocol/control.js';
import { PROTOCOL_VERSION } from '../protocol/fields.js';
import { maySign, windowProblem } from '../protocol/key-window.js';
import type { Presence } from '../protocol/presence.js';
import type { Revocations } from '../protocol/revocations.js';
import { seal } from '../protocol/signing.js';
import type { AdapterBundles } from './bundles.js';
import type { Executors } from './executors.js';
import type { AdapterParts } from './parts.js';

interface StatusSources {
  session: string;
  parts: AdapterParts;
  bundles: AdapterBundles;
  executors: Executors;
  revocations: Revocations;
  runtime: Presence;
}

/** The heartbeat: what an adapter tells the runtime of itself. Outside its key's window it stays silent. */
export function sendStatus(sources: StatusSources): void {
  const { session, parts, executors, revocations } = sources;
  const { live, staged } = sources.bundles;
  const { signer } = staged ?? live;
  const now = parts.clock.now();
  if (!maySign(signer, now)) return;
  const all = executors.all();
  const status: Status = {
    protocol_version: PROTOCOL_VERSION,
    type: 'status',
    session_id: session,
    sequence: Math.max(...all.map(({ sequence }) => sequence)),
    acknowledged: parts.ledger.marks.acknowledged,
    policy_digests: [live, staged].flatMap((prepared) => prepared?.bundle.digest ?? []),
    revocations: revocations.ids(),
    running: executors.runningDecisions(),
    bypassed: all.filter(({ bypassed }) => bypassed).map(({ config }) => config.boundary.id),
    fault: faultOf(sources, now),
    iat: now,
    kid: signer.kid,
  };
  parts.send({ kind: 'status', ...seal('control', status, signer) });
}

/** Why the runtime should authorize nothing for this adapter, if so. */
function faultOf({ parts, bundles, runtime }: StatusSources, now: number): string | null {
  if (runtime.contested) return 'it hears two runtimes; stop the one that was started by mistake';
  const skew = bundles.live.bundle.manifest.runtime.max_skew_ms;
  const keyProblem = windowProblem(bundles.live.signer.window(), now, skew);
  if (keyProblem) return keyProblem;
  if (now >= parts.ledger.marks.latest - skew) return null;
  return 'its clock went back past its last enactment; if the clock is right now, restart it with --reset-clock';
}
