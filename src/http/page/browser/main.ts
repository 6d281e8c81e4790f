// The status page: it polls the runtime, checks what it is sent, and draws it.
import { messageOf } from '../../../core/errors.js';
import type { Bundle } from '../../../core/manifest/bundle.js';
import type { TrustedKey } from '../../../core/protocol/keyring.js';
import type { Signed } from '../../../core/protocol/packet.js';
import type { RuntimeStatus } from '../../status/snapshot.js';
import type { Activity } from '../activity.js';
import { chartOf } from './chart.js';
import { element, show, timeOfDay } from './dom.js';
import { History } from './history.js';
import { type CheckedReceipt, verifyBundle, verifyEvidence } from './verify.js';
import { boundariesView, denialsView, receiptsView } from './views.js';

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
/** From this width on, two charts stand side by side. */
const TWO_COLUMN_PIXELS = 890;
const GAP_PIXELS = 10;

const history = new History();
const bundles = new Map<string, Bundle>();
let heardAt: number | undefined;

class NeedsToken extends Error {}

async function get<T>(path: string): Promise<T> {
  const headers = { authorization: `Bearer ${location.hash.slice(1)}` };
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 403) throw new NeedsToken();
  if (!response.ok) throw new Error(`${path.split('?')[0]} answered ${response.status}`);
  return response.json();
}

/** Takes in what the log has gained, and checks its receipts. */
async function catchUp(status: RuntimeStatus): Promise<void> {
  const activity = await get<Activity>(`v1/activity?after=${history.last}`);
  const live = status.policy_digest as string;
  // A bundle that could not be fetched says nothing against a receipt, so the whole poll is tried again.
  let unreachable: unknown;
  const bundleBy = async (digest: string): Promise<Bundle> => {
    if (!bundles.has(digest)) {
      if (unreachable || !/^[0-9a-f]{64}$/.test(digest)) throw new Error('it names no bundle');
      const asked = Promise.all([get<Signed | null>(`v1/bundle?digest=${digest}`), get<TrustedKey[]>('v1/operators')]);
      const [signed, operators] = await asked.catch((error) => {
        unreachable = error;
        throw error;
      });
      bundles.set(digest, verifyBundle(signed, digest, operators));
    }
    return bundles.get(digest) as Bundle;
  };
  const signer = await bundleBy(live).then(
    ({ kid }) =>
      element('p', '', 'The keys come from the bundle, which is signed by operator key ', element('b', '', kid), '.'),
    (error) => element('p', 'alarm', `The live bundle failed its check: ${messageOf(error)}.`),
  );
  const checked: CheckedReceipt[] = [];
  for (const evidence of activity.receipts) checked.push(await verifyEvidence(evidence, live, bundleBy));
  if (unreachable) throw unreachable;
  history.add(activity, checked);
  show('keys', signer);
}

/** Without the token the page still shows health, so that refusal is no failure. */
async function isLocked(reading: Promise<void>): Promise<boolean> {
  try {
    await reading;
    return false;
  } catch (error) {
    if (error instanceof NeedsToken) return true;
    throw error;
  }
}

function drawHealth({ now, policy_version, policy_digest, bundle_refused, boundaries }: RuntimeStatus): void {
  show(
    'link',
    element('p', 'faint', `Live · bundle version ${policy_version} (${policy_digest?.slice(0, 12)})`),
    ...(history.totals.failed
      ? [element('p', 'alarm', `Receipts that failed their check: ${history.totals.failed}`)]
      : []),
    ...(bundle_refused ? [element('p', 'alarm detail', `A bundle was refused at ${bundle_refused}`)] : []),
  );
  show('boundaries', ...boundariesView(boundaries, now));
}

function drawActivity({ boundaries }: RuntimeStatus): void {
  const actions = boundaries.flatMap(({ action_kinds }) => action_kinds);
  const { clientWidth } = document.getElementById('charts') as HTMLElement;
  const width =
    actions.length > 1 && clientWidth >= TWO_COLUMN_PIXELS ? Math.floor((clientWidth - GAP_PIXELS) / 2) : clientWidth;
  show('charts', ...actions.map((action) => chartOf(action, history, width)));
  show('denials', denialsView(history));
  show('receipts', ...receiptsView(history));
}

for (;;) {
  try {
    const status = await get<RuntimeStatus>('v1/boundaries');
    const locked = await isLocked(catchUp(status));
    drawHealth(status);
    if (!locked) drawActivity(status);
    heardAt = Date.now();
    document.body.className = locked ? 'locked' : '';
  } catch (error) {
    const since = heardAt ? ` What follows is from ${timeOfDay(heardAt)}, and may no longer be true.` : '';
    show('link', element('p', 'alarm', `The runtime is unreachable (${messageOf(error)}).${since}`));
    document.body.classList.add('unreachable');
  }
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
