import { TWIST } from '../support/deployment.js';
import { Base, faultManifest, proposer } from './robot.js';

const POLICY = `<policy version="0.2.0"><enclaves><enclave path="/base"><profiles><profile ns="/" node="base">
  <topics subscribe="ALLOW"><topic>*/cmd_vel</topic></topics>
</profile></profiles></enclave></enclaves></policy>`;

/** One robot for each entry of `planners`, which names its proposer. Each has an action and a boundary. */
export function fleetManifest(planners, adapters = planners.length) {
  const one = faultManifest();
  const [boundary] = one.execution_boundaries;
  const manifest = { ...one, isolation: {}, proposers: {}, actions: {}, execution_boundaries: [] };
  const waivers = [...new Set(planners)].map((id) => ({
    ...boundary.protection.configuration.waivers[0],
    enclave: `/${id}`,
  }));
  for (const [index, planner] of planners.entries()) {
    const [id, kind] = [`robot${index}`, `robot${index}.velocity`];
    const adapter = `adapter${index % adapters}`;
    manifest.isolation[planner] = { ...one.isolation.planner, credentials: `/${planner}`, user: planner };
    manifest.isolation[adapter] = { ...one.isolation.base, credentials: `/${adapter}` };
    manifest.proposers[planner] ??= { isolation: planner, actions: [] };
    manifest.proposers[planner].actions.push(kind);
    manifest.actions[kind] = one.actions['base.velocity'];
    manifest.execution_boundaries.push({
      ...boundary,
      id,
      action_kinds: [kind],
      adapter: { id: adapter, identity: `/${adapter}`, isolation: adapter },
      target: { ...boundary.target, resource: `/${id}/cmd_vel` },
      protection: { ...boundary.protection, configuration: { ...boundary.protection.configuration, waivers } },
    });
  }
  // Written out in full, since the manifest's reader limits YAML aliases.
  return JSON.parse(JSON.stringify(manifest));
}

/** Starts a process for each adapter and each proposer, and one that stands for all the bases. */
export async function startFleet(create, manifest) {
  const deployment = await create(manifest, { policy: POLICY });
  // Linux shares the CPU out among sessions. Each adapter has its own, and so has a runtime under `interlock up`.
  deployment.prefix = ['setsid'];
  const runtime = await deployment.startRuntime();
  deployment.prefix = [];
  const bases = await deployment.party('/base');
  const [robots, adapters] = [[], {}];
  for (const [name, { actions }] of Object.entries(manifest.proposers)) {
    const planner = await proposer(deployment, `/${name}`);
    for (const id of new Set(actions.map((kind) => kind.split('.')[0]))) {
      const adapter = manifest.execution_boundaries.find((boundary) => boundary.id === id).adapter.id;
      const base = new Base(bases, `/${id}/cmd_vel`);
      adapters[adapter] ??= await deployment.startAdapter(adapter);
      await bases.subscribe(base.topic, TWIST);
      robots.push({ id, adapter, planner, base, topic: `/interlock/proposals/${name}/${id}_velocity` });
    }
  }
  await deployment.healthy();
  return { deployment, runtime, adapters, robots };
}
