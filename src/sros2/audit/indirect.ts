// The ways in which a proposer reaches the target, or the state that rules read, through another node.
import type { Claim } from './claim.js';
import { type AuditFault, fault, listed } from './findings.js';
import { memo } from './memo.js';
import { HOUSEKEEPING, type Path, Paths } from './paths.js';
import type { Reach } from './reach.js';

/** What reconfigures a node, stops it, or sets its time. */
const NODE_CONTROLS = [
  'rq/?*/set_parametersRequest',
  'rq/?*/set_parameters_atomicallyRequest',
  'rq/?*/change_stateRequest',
  'rt/clock',
];
/** Those, and what starts, stops or replaces code that runs in the same enclave. */
const CONTROLS = [
  ...NODE_CONTROLS,
  // Nav2's lifecycle manager.
  'rq/?*/manage_nodesRequest',
  // Component containers.
  'rq/?*/_container/load_nodeRequest',
  'rq/?*/_container/unload_nodeRequest',
  // The controller manager of ros2_control, which takes its hardware and joint limits from the robot's description.
  'rq/?*_controllerRequest',
  'rq/?*/reload_controller_librariesRequest',
  'rq/?*/set_hardware_component_stateRequest',
  'rt/robot_description',
  'rt/*/robot_description',
];
const REQUESTS = ['rq/?*Request'];
const EVERYTHING = ['?*'];
/** By convention these services change nothing. */
const QUERY = /^rq.*\/(get|list|describe)_\w*Request$/;

/** The enclaves, other than proposers and Interlock's own, on whose good behaviour a proof rests. */
export interface Dependencies {
  /** They can receive the target. */
  receivers: string[];
  /** They can publish state that the rules read. */
  sensors: string[];
  /** They can send on another of the claim's channels that is left to the robot's own nodes, such as the clock. */
  senders: string[];
}

const allPaths = new WeakMap<Reach, Paths>();
const pathsIn = (reach: Reach): Paths => memo(allPaths, reach, () => new Paths(reach));

/** Finds proposers that can control a trusted node. */
export function checkControls(reach: Reach, proposers: string[], trusted: string): AuditFault[] {
  return proposers.flatMap((proposer) => {
    const toNode = pathsIn(reach).between(proposer, trusted, NODE_CONTROLS);
    const paths = toNode.length > 0 ? toNode : controlsOver(reach, proposer, trusted);
    return faultsOf('indirect-path', proposer, paths, `which controls ${trusted}`, proposer);
  });
}

/** Finds proposers that can feed an accepted writer of the target, which may pass on what it gets. */
export function checkRelays(reach: Reach, proposers: string[], writer: string): AuditFault[] {
  return proposers.flatMap((proposer) => {
    const paths = pathsIn(reach).between(proposer, writer, EVERYTHING);
    return faultsOf('indirect-path', proposer, paths, `which is read by a writer of the target, ${writer}`, writer);
  });
}

/** Finds proposers that can control or command the robot's own nodes, or control an enclave that can control them. */
export function checkDependencies(reach: Reach, claim: Claim, dependencies: Dependencies): AuditFault[] {
  const paths = pathsIn(reach);
  const roles = new Map([
    ...dependencies.senders.map((name) => [name, 'a sender on a channel of the boundary'] as const),
    ...dependencies.sensors.map((name) => [name, 'a publisher of state that the rules read'] as const),
    ...dependencies.receivers.map((name) => [name, 'a receiver of the target'] as const),
  ]);
  const sensors = new Set(dependencies.sensors);
  const commanded = new Set(dependencies.receivers.filter((name) => !onlyWatches(reach, claim, name)));
  const controlled = controlledByProposers(reach, claim);

  return [...roles].flatMap(([name, role]) => {
    const controlFrom = (from: string, who = from) =>
      faultsOf('indirect-path', who, controlsOver(reach, from, name), `which controls ${name}, ${role}`, name);
    const direct = claim.proposers.flatMap((proposer) => controlFrom(proposer));
    if (direct.length > 0) return direct;
    for (const [node, proposer] of controlled) {
      const indirect = controlFrom(node, `${proposer} can control ${node}, which`);
      if (indirect.length > 0) return indirect;
    }
    if (!sensors.has(name) && !commanded.has(name)) return [];
    return claim.proposers.flatMap((proposer) => {
      const inputs = paths
        .toOthersNodes(proposer, name, sensors.has(name) ? EVERYTHING : REQUESTS)
        .filter(({ topic }) => !QUERY.test(topic) && !claim.proposals.has(topic));
      return faultsOf('ungoverned-input', proposer, inputs, `which reaches ${name}, ${role}`, name);
    });
  });
}

/** Any two wildcards that overlap share a name such as `plan/robot_description`, so a grant must spell that one out. */
function controlsOver(reach: Reach, from: string, to: string): Path[] {
  const isMeant = (topic: string) =>
    !/^rt\/.+\/robot_description$/.test(topic) ||
    reach.patternsOf(from, 'publish').some((pattern) => pattern.endsWith('robot_description')) ||
    reach.patternsOf(to, 'subscribe').includes(topic);
  const paths = pathsIn(reach).toOthersNodes(from, to, CONTROLS);
  return paths.filter(({ topic }) => isMeant(topic));
}

/** A recorder or a viewer of a topic, which publishes no data. What it is asked to do moves nothing. */
function onlyWatches(reach: Reach, { channels }: Claim, name: string): boolean {
  const isTopic = channels.every(({ role, medium }) => role !== 'target' || medium === 'topic');
  const isData = (pattern: string) => !/^r[qr]\/|^rt\/diagnostics$/.test(pattern) && !HOUSEKEEPING.has(pattern);
  return isTopic && !reach.patternsOf(name, 'publish').some(isData);
}

/** The enclaves that a proposer can control, directly or through one another, each with that proposer. */
function controlledByProposers(reach: Reach, { proposers, needs }: Claim): Map<string, string> {
  const paths = pathsIn(reach);
  const controllers = new Map(proposers.map((proposer) => [proposer, proposer]));
  // The loop also visits the entries that it adds.
  for (const [from, proposer] of controllers) {
    if (!paths.mayLeaveOwnNodes(from, CONTROLS)) continue;
    for (const name of reach.keystore.enclaves.keys()) {
      if (controllers.has(name) || needs.has(name)) continue;
      if (controlsOver(reach, from, name).length > 0) controllers.set(name, proposer);
    }
  }
  return new Map([...controllers].filter(([name, proposer]) => name !== proposer));
}

function faultsOf(code: AuditFault['code'], who: string, paths: Path[], effect: string, subject: string): AuditFault[] {
  if (!paths[0]) return [];
  const message = `${who} can publish ${listed(paths.map(({ topic }) => topic))}, ${effect}.`;
  return [fault(code, paths[0].verdict, message, subject)];
}
