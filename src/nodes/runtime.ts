import { rmSync } from 'node:fs';
import { systemClock } from '../core/clock.js';
import { attempt, messageOf } from '../core/errors.js';
import type { LogRecord } from '../core/runtime/records.js';
import { Runtime, TICK_MS } from '../core/runtime/runtime.js';
import { Log } from '../core/store/log.js';
import { BUILD_AND_ACTIVATE } from '../deployment/bundles/read.js';
import { peekAt } from '../deployment/bundles/revisions.js';
import { changeDetector, layout, makeStateFolder, readSigned, writeWhole } from '../deployment/files.js';
import { inboxReader } from '../deployment/inbox/inbox.js';
import { obeyOrders } from '../deployment/inbox/orders.js';
import { loadSigner } from '../deployment/keys/trust.js';
import { trustSource } from '../deployment/keys/trust-source.js';
import { pageToken } from '../http/page/token.js';
import { serveStatus } from '../http/status.js';
import type { Report } from '../os/reporter.js';
import { usesRos } from '../sros2/names.js';
import { Domains } from './domains.js';
import { Endpoints } from './endpoints.js';
import { Lifetime, type NodeSettings, type RunningNode, runNode } from './node.js';
import { Transports } from './transports.js';

const FOLDER_POLL_MS = 100;

export interface RuntimeSettings extends NodeSettings {
  httpHost?: string;
  /** 0 takes any free port. */
  httpPort?: number;
}

/** Starts the runtime of a deployment folder. It rejects unless a bundle passes its preflight. */
export async function startRuntime(settings: RuntimeSettings): Promise<RunningNode & { runtime: Runtime }> {
  const { dir, report = () => {} } = settings;
  const life = new Lifetime(report);
  const { operators, listedKeys } = trustSource(dir, report);
  makeStateFolder(dir);
  const log = new Log(layout.log(dir));
  const [domains, transports] = [new Domains(dir, settings.extensions), new Transports(settings)];
  const observers = [(record: LogRecord) => narrate(record, report)];
  const runtime: Runtime = new Runtime({
    clock: systemClock,
    log,
    operators,
    listedKeys,
    signerFor: (bundle) => loadSigner(dir, bundle.keys, 'runtime'),
    extensionsFor: (manifest) => domains.for(manifest),
    connect: (_, policy) => endpoints.prepare(policy),
    swapped(policy) {
      endpoints.activate(policy);
      obeyOrders(dir, runtime);
    },
    send: (adapter, packet) => endpoints.send(adapter, packet),
    observe(record) {
      for (const observer of observers) observer(record);
    },
    fail: life.fail,
  });
  const endpoints = new Endpoints(transports, runtime, report);
  life.atEnd(() => log.database.close());
  life.atEnd(() => domains.close());
  life.atEnd(() => transports.close());
  life.atEnd(() => endpoints.close());
  life.atEnd(() => runtime.close());

  const active = layout.bundle(dir, 'active');
  let settled = true;
  const settle = async (): Promise<void> => {
    if (!life.ending && runtime.policy) settled = await endpoints.settle(runtime.policy);
  };
  /** Whatever comes of it, the endpoints end up as the live bundle needs them. */
  const takeUpActive = async (): Promise<void> => {
    try {
      await runtime.activate(readSigned(active, `Run ${BUILD_AND_ACTIVATE}`));
    } catch (error) {
      const fallback = runtime.bundle ? undefined : runtime.lastGood();
      if (!runtime.bundle && (!fallback || fallback.body === attempt(() => readSigned(active).body))) throw error;
      report('bundle_refused', `${messageOf(error)}\nThe last good bundle stays live.`);
      if (fallback) await runtime.activate(fallback);
    }
    await settle();
  };

  await life.start(async () => {
    const activeChanged = changeDetector(active);
    const trustChanged = changeDetector(layout.trust(dir));
    // A bundle may have been refused only because trust.yaml was unreadable, or did not list its signer yet.
    const worthRetrying = () => trustChanged() && peekAt(active)?.digest !== runtime.bundle?.digest;
    const revoke = runtime.revoke.bind(runtime);
    // Revocations that were left while it was down hold before anything is authorized.
    inboxReader(dir, { revocation: revoke }, () => {})();
    activeChanged();
    trustChanged();
    life.every(TICK_MS, () => {
      if (runtime.bundle) obeyOrders(dir, runtime);
      runtime.tick();
    });
    await takeUpActive();

    const readInbox = inboxReader(dir, { revocation: revoke, approval: (signed) => runtime.approve(signed) }, report);
    let swapping = false;
    life.every(FOLDER_POLL_MS, () => {
      readInbox();
      if (swapping) return;
      const work = activeChanged() || worthRetrying() ? takeUpActive : !settled && settle;
      if (!work) return;
      swapping = true;
      work().then(() => (swapping = false), life.fail);
    });

    const token = pageToken(layout.pageToken(dir));
    const server = await serveStatus(runtime, {
      host: settings.httpHost,
      port: settings.httpPort,
      log: layout.log(dir),
      token,
      operators,
    });
    observers.push(server.observe);
    life.atEnd(() => server.close());
    writeWhole(layout.address(dir), server.url);
    life.atEnd(() => rmSync(layout.address(dir), { force: true }));

    const manifest = runtime.bundle?.manifest;
    if (manifest && usesRos(manifest)) {
      const { healthPublisher } = await import('../ros2/transports/health.js');
      const publish = healthPublisher(await transports.driver(manifest), runtime);
      observers.push((record) => record.type === 'boundary_health' && publish.soon());
      life.every(1000, publish.now);
      life.atEnd(publish.close);
    }
    report('ready', `bundle version ${manifest?.version}, status at ${server.url}/#${token}`);
  });
  return { runtime, stopped: life.stopped, close: () => life.close() };
}

/** Runs the runtime until the process is told to stop. */
export function runRuntime(settings: RuntimeSettings & { json?: boolean }): Promise<void> {
  return runNode('runtime', settings.json ?? false, (report) => startRuntime({ report, ...settings }));
}

/** What an operator at the console needs to hear. The log has everything. */
function narrate(record: LogRecord, report: Report): void {
  if (record.type === 'boundary_health') {
    report(
      record.type,
      [`${record.boundary} is ${record.state}`, record.reason, record.detail].filter(Boolean).join(': '),
    );
  } else if (record.type === 'decision') {
    const { proposer, action, reason, rule, decision_id } = record;
    if (record.verdict === 'deny') report('denied', `${proposer} ${action}: ${reason}${rule && ` (rule ${rule})`}`);
    if (record.verdict === 'require_approval') report('approval_required', `${proposer} ${action}: ${decision_id}`);
  } else if (record.type === 'deviation') report(record.type, `${record.adapter}: ${record.reason}: ${record.detail}`);
  else if (record.type === 'dropped') report(record.type, `${record.proposer}: ${record.cause}`);
  else if (record.type === 'stop') report(record.type, `${record.action}: ${record.reason}`);
  else if (record.type === 'event' && record.event !== 'bundle_refused') report(record.event, record.detail);
}
