import type { Status } from '../protocol/control.js';
import { PROTOCOL_VERSION } from '../protocol/fields.js';
import { windowProblem } from '../protocol/key-window.js';
import type { Signed } from '../protocol/packet.js';
import type { Revocations } from '../protocol/revocations.js';
import { seal } from '../protocol/signing.js';
import type { Lane } from './lane.js';
import type { AdapterParts } from './parts.js';
import type { Post } from './posts.js';

interface Standing {
  session: string;
  live: Post;
  staged: Post | undefined;
  lanes: Lane[];
  revocations: Revocations;
  /** Whether it hears two runtimes. */
  contested: boolean;
}

/** The heartbeat: what an adapter tells the runtime of itself. */
export function sealStatus(parts: AdapterParts, standing: Standing): Signed {
  const { session, live, staged, lanes, revocations } = standing;
  const { signer } = staged ?? live;
  const status: Status = {
    protocol_version: PROTOCOL_VERSION,
    type: 'status',
    session_id: session,
    sequence: Math.max(...lanes.map(({ sequence }) => sequence)),
    acknowledged: parts.ledger.marks.acknowledged,
    policy_digests: [live, staged].flatMap((post) => post?.bundle.digest ?? []),
    revocations: revocations.ids(),
    running: runningIn(lanes),
    bypassed: lanes.filter(({ bypassed }) => bypassed).map(({ route }) => route.boundary.id),
    fault: faultOf(parts, standing),
    iat: parts.clock.now(),
    kid: signer.kid,
  };
  return seal('control', status, signer);
}

/** The ids of the decisions that are being enacted. */
export function runningIn(lanes: Lane[]): string[] {
  const runs = lanes.flatMap(({ running }) => [...running.keys()]);
  return runs.flatMap(({ envelope }) => envelope?.decision_id ?? []);
}

function faultOf({ ledger, clock }: AdapterParts, { live, contested }: Standing): string | null {
  if (contested) return 'it hears two runtimes; stop the one that was started by mistake';
  const ending = windowProblem(live.signer.window(), clock.now(), live.bundle.manifest.runtime.max_skew_ms);
  if (ending) return ending;
  const behind = ledger.marks.latest - clock.now();
  if (behind <= live.bundle.manifest.runtime.max_skew_ms) return null;
  return 'its clock went back past its last enactment; if the clock is right now, restart it with --reset-clock';
}
