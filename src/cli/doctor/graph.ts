import { accessSync, constants } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Finding } from '../../core/boundary/provider.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import type { Driver, DriverName, Sample } from '../../ros2/drivers/driver.js';
import { openDriver } from '../../ros2/drivers/open.js';
import { stateQos } from '../../ros2/transports/state.js';
import { hasRosTarget, type Network, resolveName } from '../../sros2/names.js';
import { problem, remark } from './finding.js';
import { nodeFindings, proposalFindings, targetFindings, targetOf, UNSEEN } from './peers.js';
import { stateFindings } from './state.js';

export interface GraphOptions extends Network {
  dir: string;
  manifest: Manifest;
  driver?: DriverName;
  /** How long discovery is given, and state is watched. */
  waitMs: number;
}

/** Looks at the live graph with the keys of the runtime and the adapters. It publishes nothing and calls nothing. */
export async function graphFindings(options: GraphOptions): Promise<Finding[]> {
  const { manifest, keystore } = options;
  const boundaries = manifest.execution_boundaries.filter(hasRosTarget);
  const holds = (enclave: string) => isReadable(join(keystore, 'enclaves', enclave, 'key.pem'));
  const observer = [manifest.runtime.identity, ...boundaries.map(({ adapter }) => adapter.identity)].find(holds);
  if (!observer) {
    const message = `This user can read no key of the runtime or an adapter in ${keystore}, so the graph was not seen.`;
    return [problem('no-key', message, "Run this as the user that runs Interlock's nodes.")];
  }
  const topics = boundaries.filter(({ target }) => target.kind === 'ros2_topic');
  const findings = await asEnclave(options, observer, (driver) => observe(driver, options, topics, observer));
  for (const boundary of boundaries.filter((each) => !topics.includes(each))) {
    const { identity } = boundary.adapter;
    if (holds(identity)) {
      findings.push(...(await asEnclave(options, identity, (driver) => probe(driver, options, boundary))));
    } else {
      const message = `The server of boundary ${boundary.id} was not looked for.`;
      findings.push(remark('no-key', message, `Run this where ${identity} runs.`));
    }
  }
  return findings;
}

/** Joins the domain with an enclave's key for as long as `look` takes. */
async function asEnclave(
  options: GraphOptions,
  enclave: string,
  look: (driver: Driver) => Promise<Finding[]>,
): Promise<Finding[]> {
  const { manifest, domain, keystore } = options;
  const node = { name: 'interlock_doctor', namespace: manifest.namespace, domain, security: { keystore, enclave } };
  const driver = await openDriver(options.driver, node);
  return look(driver).finally(() => driver.close());
}

async function observe(
  driver: Driver,
  { dir, manifest, waitMs }: GraphOptions,
  topics: Boundary[],
  enclave: string,
): Promise<Finding[]> {
  const states = Object.entries(manifest.state).map(([id, state]) => {
    if (enclave !== manifest.runtime.identity) return { id };
    const arrivals: (Sample & { at: number })[] = [];
    driver.subscribe(
      resolveName(manifest, state.topic),
      state.schema,
      stateQos(state, ['header', 'stamp']),
      (samples) => {
        for (const sample of samples) arrivals.push({ ...sample, at: Date.now() });
      },
    );
    return { id, watched: { arrivals, waitMs } };
  });
  // The embedded driver starts to follow each side of the graph when it is first asked about it.
  driver.writers('/diagnostics');
  driver.readers('/diagnostics');
  await sleep(waitMs);
  return [
    ...nodeFindings(driver, manifest, dir),
    ...states.flatMap(({ id, watched }) => stateFindings(driver, manifest, id, watched)),
    ...proposalFindings(driver, manifest),
    ...topics.flatMap((boundary) => targetFindings(driver, manifest, boundary)),
  ];
}

/** Only a client can tell whether a server of the right type is there. */
async function probe(driver: Driver, { manifest, waitMs }: GraphOptions, boundary: Boundary): Promise<Finding[]> {
  const { name, type } = targetOf(manifest, boundary);
  const client = boundary.target.kind === 'ros2_action' ? driver.actionClient(name, type) : driver.client(name, type);
  const deadline = performance.now() + waitMs;
  while (performance.now() < deadline) {
    if (client.ready()) return [];
    await sleep(20);
  }
  const fix = `Start it, or correct resource and schema in the target of boundary ${boundary.id}. ${UNSEEN}`;
  return [problem('no-server', `Nothing serves ${name} as ${type}.`, fix)];
}

function isReadable(file: string): boolean {
  try {
    accessSync(file, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}
