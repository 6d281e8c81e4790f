import { Adapter } from '../core/adapter/adapter.js';
import type { Enactor } from '../core/adapter/enactor.js';
import { systemClock } from '../core/clock.js';
import { messageOf } from '../core/errors.js';
import type { Link, Signed } from '../core/protocol/packet.js';
import { firstBundle } from '../deployment/bundles/first-bundle.js';
import { inboxReader } from '../deployment/inbox/inbox.js';
import { loadSigner } from '../deployment/keys/trust.js';
import { trustSource } from '../deployment/keys/trust-source.js';
import { AdapterPorts } from './adapter-ports.js';
import { type Guard, guardOrder, startGuard } from './guard.js';
import { openLedger, stopTargets } from './last-stop.js';
import { Lifetime, type NodeSettings, type RunningNode, runNode } from './node.js';
import { type Rejoin, withRejoins } from './rejoin.js';

/** By then DDS has found a target that is there, unless the pair has failed for good. */
const SEARCH_MS = 5000;

export interface AdapterSettings extends NodeSettings, Partial<Enactor> {
  /** The adapter's id in the manifest. With `enact`, it is your own adapter; without, a built-in one. */
  id: string;
  /** Forgets the latest time that the ledger has seen, after a clock that ran ahead was corrected. */
  resetClock?: boolean;
}

/** What `runAdapter` adds, since it owns the process. */
interface Guarding {
  alive?(patience: number): void;
  /** Only stops the targets, giving this cause. */
  lastStop?: string;
}

/** Starts an adapter, which verifies, consumes, enacts, signs receipts and keeps the watchdog. */
export async function startAdapter(settings: AdapterSettings, guarding: Guarding = {}): Promise<RunningNode> {
  const { report = () => {}, close } = settings;
  const resetClock = settings.resetClock && !guarding.lastStop;
  const session = (rejoin: Rejoin) =>
    startSession({ ...settings, resetClock: resetClock && !rejoin.again }, guarding, rejoin);
  return withRejoins(report, session, close);
}

async function startSession(
  settings: AdapterSettings,
  { alive, lastStop }: Guarding,
  rejoin: Rejoin,
): Promise<RunningNode> {
  const { dir, id, report = () => {} } = settings;
  const life = new Lifetime(report);
  const { operators, listedKeys } = trustSource(dir, report);
  const { ledger, trouble, turn } = openLedger(dir, id);
  if (lastStop) life.atEnd(() => turn?.close());
  else turn?.close();
  const ports = new AdapterPorts(settings);
  let link: Link | undefined;
  life.atEnd(() => ledger.database.close());
  life.atEnd(() => ports.close());
  life.atEnd(() => link?.close());

  await life.start(async () => {
    if (settings.resetClock) ledger.resetClock();
    const bundle = firstBundle(dir, id, ledger.database.get<Signed>('bundle'));
    const adapter = await Adapter.start(
      {
        id,
        clock: systemClock,
        ledger,
        operators,
        listedKeys,
        signerFor: (next) => loadSigner(dir, next.keys, 'adapter', id, next === bundle),
        openEnactor: (boundary, manifest) => ports.openEnactor(boundary, manifest),
        send: (packet) => link?.send(packet),
        report,
        fail: life.fail,
        alive,
        syncInBackground: true,
      },
      bundle,
    );
    life.atEnd(() => adapter.close(life.failed ? 'ADAPTER_FAILED' : 'SHUTDOWN'));
    if (trouble || lastStop) {
      await stopTargets(adapter, lastStop ?? 'ADAPTER_FAILED', report);
      if (trouble) throw trouble;
      return void life.close();
    }
    let timer: NodeJS.Timeout;
    const tick = () => {
      timer = setTimeout(tick, adapter.tick());
    };
    tick();
    life.atEnd(() => clearTimeout(timer));

    const readInbox = inboxReader(dir, { revocation: (signed) => adapter.revoke(signed) }, report);
    readInbox();
    life.every(200, readInbox);
    const opened = await ports.openLink(bundle.manifest, (packets) => {
      rejoin.heard();
      if (!life.ending) adapter.receive(packets);
    });
    link = opened.link;
    if (opened.canStall) life.every(1000, rejoin.eachSecond);
    const search = setTimeout(() => {
      if (adapter.missesTarget()) rejoin.now('a target that may be moving has not been found');
    }, SEARCH_MS);
    life.atEnd(() => clearTimeout(search));
    report('ready', `bundle version ${bundle.manifest.version}`);
  });
  return { stopped: life.stopped, close: () => life.close() };
}

/**
 * Runs an adapter until the process is told to stop. If the process freezes or is killed while a target moves, its
 * guard runs the same command line again, and there this call only enacts the safe actions and ends the process.
 */
export async function runAdapter(settings: AdapterSettings & { json?: boolean }): Promise<void> {
  const { id, json = false } = settings;
  const order = guardOrder();
  if (order && order.id !== id) return new Promise(() => {});
  let guard: Guard | undefined;
  try {
    await runNode(id, json, (report) => {
      if (order)
        report('guard', `${order.cause}: stopping its targets. Nothing moves until the adapter is started again`);
      else guard = startGuard(id, report);
      return startAdapter({ report, ...settings }, { alive: guard?.expect, lastStop: order?.cause });
    });
  } catch (error) {
    // A launcher was quicker, and the adapter that it started stops the targets.
    if (!order || !messageOf(error).includes('already running')) throw error;
  } finally {
    await guard?.dismiss();
  }
  if (order) process.exit();
}
