// One run of an adapter: from opening its ledger and joining its link, until it leaves both.
import { setTimeout as sleep } from 'node:timers/promises';
import { Adapter } from '../core/adapter/adapter.js';
import type { Enactor } from '../core/adapter/enactor.js';
import { systemClock } from '../core/clock.js';
import { attempt, InterlockError } from '../core/errors.js';
import type { Link, Signed } from '../core/protocol/packet.js';
import { IN_MEMORY, takeLock } from '../core/store/database.js';
import { Ledger } from '../core/store/ledger.js';
import { firstBundle } from '../deployment/bundles/first-bundle.js';
import { layout, makeStateFolder } from '../deployment/files.js';
import { inboxReader } from '../deployment/inbox/inbox.js';
import { loadSigner } from '../deployment/keys/trust.js';
import { trustSource } from '../deployment/keys/trust-source.js';
import type { Report } from '../os/reporter.js';
import { AdapterPorts } from './adapter-ports.js';
import { Lifetime, type NodeSettings } from './node.js';
import type { RestartableNode, SupervisorClient } from './supervisor/client.js';
import { type StartOrder, TRANSITION_TIMEOUT_MS } from './supervisor/protocol.js';
import { SilenceTimer } from './supervisor/silence-timer.js';

const INBOX_POLL_MS = 200;
/** By then DDS has found a target that is there, unless the pair has failed for good. */
const TARGET_SEARCH_MS = 5000;
/** How long the runtime may be silent: before it is first heard, and afterwards, which is just over the DDS lease. */
const LINK_TIMEOUT = { unheardMs: 20_000, heardMs: 12_000 };
/** Fast DDS can take 3 s to find a peer, and longer if it must then repeat its handshake. */
const STOP = { waitMs: 10_000, pollMs: 20, repeats: 8, repeatMs: 125 };
/** How long a starting adapter waits for one that is about to leave. */
const HANDOVER_MS = 15_000;

export interface AdapterSettings extends NodeSettings, Partial<Enactor> {
  /** The adapter's id in the manifest. With `enact`, it is your own adapter; without, a built-in one. */
  id: string;
  /** Forgets the latest time that the ledger has seen, after a clock that ran ahead was corrected. */
  resetClock?: boolean;
}

export class AdapterSession implements RestartableNode {
  wantsRestart = false;
  readonly #report: Report;
  readonly #life: Lifetime;
  readonly #ports: AdapterPorts;
  #link: Link | undefined;
  /** Held while this adapter may be about to leave, so that a new one waits for the ledger instead of being refused. */
  #handoverLock: { close(): void } | undefined;

  static async start(
    settings: AdapterSettings,
    order: StartOrder,
    supervisor?: SupervisorClient,
  ): Promise<AdapterSession> {
    const session = new AdapterSession(settings, order, supervisor);
    await session.#life.start(() => session.#start());
    return session;
  }

  private constructor(
    private readonly settings: AdapterSettings,
    private readonly order: StartOrder,
    private readonly supervisor?: SupervisorClient,
  ) {
    this.#report = settings.report ?? (() => {});
    this.#life = new Lifetime(this.#report);
    this.#ports = new AdapterPorts(settings);
  }

  get stopped(): Promise<void> {
    return this.#life.stopped;
  }

  close(): Promise<void> {
    return this.#life.close();
  }

  async #start(): Promise<void> {
    const life = this.#life;
    const { stopCause, stopOnly } = this.order;
    const trust = trustSource(this.settings.dir, this.#report);
    life.atEnd(() => this.#releaseHandoverLock());
    const { ledger, ledgerError } = this.#openLedger();
    if (!stopOnly && !this.supervisor) this.#releaseHandoverLock();
    life.atEnd(() => ledger.database.close());
    life.atEnd(() => this.#ports.close());
    life.atEnd(() => this.#link?.close());

    const adapter = await this.#startCore(ledger, trust);
    life.atEnd(() => this.#closeCore(adapter));
    if (ledgerError || stopOnly) {
      await this.#stopTargets(adapter, stopCause ?? 'ADAPTER_FAILED');
      if (ledgerError) throw ledgerError;
      void life.close();
      return;
    }

    const search = setTimeout(() => {
      if (adapter.missesTarget()) this.#askForRestart('a target that may be moving has not been found');
    }, TARGET_SEARCH_MS);
    life.atEnd(() => clearTimeout(search));
    if (stopCause) await this.#stopTargets(adapter, stopCause);
    if (this.wantsRestart || life.ending) return;

    this.#startTicking(adapter);
    const readInbox = inboxReader(this.settings.dir, { revocation: (signed) => adapter.revoke(signed) }, this.#report);
    readInbox();
    life.every(INBOX_POLL_MS, readInbox);
    await this.#openLink(adapter);
    if (!this.supervisor?.lostCause) this.#releaseHandoverLock();
    this.#report('ready', `bundle version ${adapter.bundle.manifest.version}`);
  }

  /** A target may still be following a command from before a crash, so a broken ledger must not prevent the stop. */
  #openLedger(): { ledger: Ledger; ledgerError?: unknown } {
    const { dir, id } = this.settings;
    try {
      makeStateFolder(dir);
      this.#takeHandoverLock(HANDOVER_MS);
      return { ledger: new Ledger(layout.ledger(dir, id)) };
    } catch (error) {
      if (error instanceof InterlockError && error.code === 'refused') throw error;
      return { ledger: new Ledger(IN_MEMORY), ledgerError: error };
    }
  }

  #startCore(ledger: Ledger, { operators, listedKeys }: ReturnType<typeof trustSource>): Promise<Adapter> {
    const { dir, id, resetClock } = this.settings;
    if (resetClock && !this.order.restarted) ledger.resetClock();
    const bundle = firstBundle(dir, id, ledger.database.get<Signed>('bundle'));
    return Adapter.start(
      {
        id,
        clock: systemClock,
        ledger,
        operators,
        listedKeys,
        signerFor: (next) => loadSigner(dir, next.keys, 'adapter', id, next === bundle),
        openEnactor: (boundary, manifest) => this.#ports.openEnactor(boundary, manifest),
        send: (packet) => this.#link?.send(packet),
        report: this.#report,
        fail: this.#life.fail,
        alive: (timeoutMs) => this.supervisor?.heartbeat(timeoutMs),
        syncInBackground: true,
      },
      bundle,
    );
  }

  #startTicking(adapter: Adapter): void {
    let timer: NodeJS.Timeout;
    const tick = (): void => {
      timer = setTimeout(tick, adapter.tick());
    };
    tick();
    this.#life.atEnd(() => clearTimeout(timer));
  }

  async #openLink(adapter: Adapter): Promise<void> {
    let linkWatch: LinkWatch | undefined;
    const { link, canStall } = await this.#ports.openLink(adapter.bundle.manifest, (packets) => {
      linkWatch?.heard();
      if (!this.#life.ending && !this.supervisor?.lostCause) adapter.receive(packets);
    });
    this.#link = link;
    if (!canStall || this.#life.ending) return;
    linkWatch = watchLink(() => this.#askForRestart('the runtime has long been silent'));
    this.#life.atEnd(linkWatch.close);
  }

  /**
   * When a DDS lease runs out on one side only, Cyclone DDS never authenticates that pair again, and on Fast DDS a node
   * that restarts may never match a peer. A new DDS participant cures both.
   */
  #askForRestart(reason: string): void {
    if (this.#life.ending) return;
    this.wantsRestart = true;
    this.#report('rejoining', `${reason}, so this node joins DDS anew`);
    void this.#life.close();
  }

  async #closeCore(adapter: Adapter): Promise<void> {
    const lostCause = this.supervisor?.lostCause;
    if (lostCause) {
      const stopping = this.supervisor?.mayBeMoving ? this.#stopTargets(adapter, lostCause) : undefined;
      // The first stop has gone out by here, so the disk cannot delay it.
      attempt(() => this.#takeHandoverLock(0));
      await stopping;
    }
    await adapter.close(lostCause ?? (this.#life.failed ? 'ADAPTER_FAILED' : 'SHUTDOWN'));
    // The targets have been stopped, and leaving DDS may take longer than a moving target could wait.
    this.supervisor?.heartbeat(TRANSITION_TIMEOUT_MS);
  }

  /** Waits until every target has had a stop, and then repeats it for subscribers that are late or best-effort. */
  async #stopTargets(adapter: Adapter, cause: string): Promise<void> {
    const deadline = performance.now() + STOP.waitMs;
    const sequel = this.order.stopOnly ? '. Nothing moves until the adapter is started again' : '';
    this.#report('stopping_targets', `${cause}${sequel}`);
    while (!adapter.stop(cause)) {
      if (performance.now() > deadline) {
        this.#report('stop_unheard', 'nothing listens to a target; it may still move');
        return;
      }
      await sleep(STOP.pollMs);
      if (this.wantsRestart) return;
    }
    for (let count = 0; count < STOP.repeats; count++) {
      await sleep(STOP.repeatMs);
      adapter.stop(cause);
    }
  }

  #takeHandoverLock(waitMs: number): void {
    this.#handoverLock ??= takeLock(`${layout.ledger(this.settings.dir, this.settings.id)}.turn`, waitMs);
  }

  #releaseHandoverLock(): void {
    this.#handoverLock?.close();
    this.#handoverLock = undefined;
  }
}

interface LinkWatch {
  heard(): void;
  close(): void;
}

/** Calls `onStalled` once, when the runtime has been silent for so long that DDS may have given up on it. */
export function watchLink(onStalled: () => void): LinkWatch {
  let timeoutMs = LINK_TIMEOUT.unheardMs;
  const silence = new SilenceTimer((silentMs) => {
    if (silentMs < timeoutMs) return;
    silence.close();
    onStalled();
  });
  return {
    heard() {
      timeoutMs = LINK_TIMEOUT.heardMs;
      silence.heard();
    },
    close: () => silence.close(),
  };
}
