import { rmSync } from 'node:fs';
import { systemClock } from '../core/clock.js';
import type { Bundle } from '../core/manifest/bundle.js';
import { adapterIds } from '../core/manifest/parties.js';
import type { Signed } from '../core/protocol/packet.js';
import type { LogRecord } from '../core/runtime/records.js';
import { Runtime, TICK_MS } from '../core/runtime/runtime.js';
import { Log } from '../core/store/log.js';
import { layout, makeStateFolder, writeWhole } from '../deployment/files.js';
import { inboxReader } from '../deployment/inbox/inbox.js';
import { obeyOrders } from '../deployment/inbox/orders.js';
import { loadSigner } from '../deployment/keys/trust.js';
import { trustSource } from '../deployment/keys/trust-source.js';
import { pageToken } from '../http/page/token.js';
import { serveStatus } from '../http/status/api.js';
import type { Report } from '../os/reporter.js';
import { BundleFollower } from './bundle-follower.js';
import { Domains } from './domains.js';
import { Endpoints } from './endpoints.js';
import { Lifetime, type NodeSettings, type RunningNode, runNode } from './node.js';
import { reportRecord } from './report-record.js';
import { SupervisorClient } from './supervisor/client.js';

const FOLDER_POLL_MS = 100;
const HEALTH_MS = 1000;
/** The adapters stop their targets long before this, so the runtime has time to come out of a stall. */
const FROZEN_AFTER_MS = 10_000;

export interface RuntimeSettings extends NodeSettings {
  httpHost?: string;
  /** 0 takes any free port. */
  httpPort?: number;
}

/** Starts the runtime of a deployment folder. It rejects unless a bundle passes its preflight. */
export async function startRuntime(settings: RuntimeSettings): Promise<RunningNode & { runtime: Runtime }> {
  const { dir, extensions, driver, rosArgs, report = () => {} } = settings;
  const life = new Lifetime(report);
  const { operators, listedKeys } = trustSource(dir, report);
  makeStateFolder(dir);
  const log = new Log(layout.log(dir));
  const domains = new Domains({ dir, extensions, driver, rosArgs });
  const observers = [(record: LogRecord) => reportRecord(record, report)];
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
  const endpoints = new Endpoints(domains, runtime, report);
  life.atEnd(() => log.database.close());
  life.atEnd(() => domains.close());
  life.atEnd(() => endpoints.close());
  life.atEnd(() => runtime.close());

  const settleEndpoints = async (): Promise<boolean> => (life.ending ? true : endpoints.settle());
  const bundles = new BundleFollower(dir, runtime, settleEndpoints, report);

  await life.start(async () => {
    const revocation = (signed: Signed): void => runtime.revoke(signed);
    const approval = (signed: Signed): void => runtime.approve(signed);
    // Revocations that were left while it was down hold before anything is authorized.
    const readRevocations = inboxReader(dir, { revocation }, () => {});
    readRevocations();
    life.every(TICK_MS, () => {
      if (runtime.bundle) obeyOrders(dir, runtime);
      runtime.tick();
    });
    await bundles.start();

    const readInbox = inboxReader(dir, { revocation, approval }, report);
    life.every(FOLDER_POLL_MS, () => {
      readInbox();
      bundles.poll().catch(life.fail);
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

    const { manifest } = runtime.bundle as Bundle;
    for (const transports of await domains.transportsFor(manifest)) {
      const health = await transports.healthPublisher?.(manifest, runtime);
      if (!health) continue;
      life.atEnd(() => health.close());
      health.publish();
      life.every(HEALTH_MS, () => health.publish());
      observers.push((record) => {
        if (record.type === 'boundary_health') health.publishSoon();
      });
    }
    // Steps are undone in reverse, so the targets are stopped before the status server is waited for.
    life.atEnd(() => runtime.close());
    report('ready', `bundle version ${manifest.version}, status at ${server.url}/#${token}`);
  });
  return { runtime, stopped: life.stopped, close: () => life.close() };
}

/** Runs the runtime until the process is told to stop. */
export function runRuntime(settings: RuntimeSettings & { json?: boolean }): Promise<void> {
  return runNode('runtime', settings.json ?? false, (report) => startRuntime({ report, ...settings }));
}

/** Runs the runtime in a process that a supervisor has started. */
export function runSupervisedRuntime(settings: RuntimeSettings & { json?: boolean }): Promise<void> {
  const client = new SupervisorClient();
  client.answerHeartbeats(FROZEN_AFTER_MS);
  return client.run('runtime', settings.json ?? false, async (print) => {
    let runtime: Runtime | undefined;
    const announceAdapters = (): void => {
      if (runtime?.bundle) client.announceAdapters(adapterIds(runtime.bundle.manifest));
    };
    const report: Report = (event, detail) => {
      print(event, detail);
      if (event === 'bundle_activated') announceAdapters();
    };
    const node = await startRuntime({ report, ...settings });
    runtime = node.runtime;
    announceAdapters();
    return node;
  });
}
