// What the live graph says about each name that the robot's own nodes must match.
import type { Finding } from '../../core/boundary/provider.js';
import { partiesOf } from '../../core/manifest/parties.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import { TRAJECTORY } from '../../robot/type-names.js';
import type { Driver, Peer } from '../../ros2/drivers/driver.js';
import { channelName, hasRosTarget, mediumOf, proposalNames, proposesOverRos, resolveName } from '../../sros2/names.js';
import { problem, remark } from './finding.js';

export type RosGraph = Pick<Driver, 'writers' | 'readers'>;

export const UNSEEN = 'A node is invisible unless it runs with security enforced, this keystore and this domain.';

export function targetOf(manifest: Manifest, { target, action_kinds }: Boundary): { name: string; type: string } {
  const type = target.schema ?? (manifest.actions[action_kinds[0] as string]?.schema as string);
  return { name: resolveName(manifest, target.resource), type };
}

export function typeFindings(name: string, type: string, peers: Peer[], fix: (theirs: string) => string): Finding[] {
  return peers
    .filter((peer) => peer.type !== type)
    .map((peer) =>
      problem('type-mismatch', `A node uses ${name} as ${peer.type}, and Interlock as ${type}.`, fix(peer.type)),
    );
}

export function proposalFindings(graph: RosGraph, manifest: Manifest): Finding[] {
  const parties = partiesOf(manifest).filter(({ proposer }) => proposesOverRos(manifest, proposer));
  return parties.flatMap(({ id, proposer, isolation }) =>
    proposer.actions.flatMap((kind) => {
      const topics = proposalNames(manifest, id, kind).map((topic) => ({
        ...topic,
        writers: graph.writers(topic.name),
      }));
      const [first] = topics;
      if (!first || mediumOf(first.type) !== 'topic') return [];
      const topicFor = (theirs: string) => topics.find(({ type }) => type === theirs)?.name;
      const fix = (theirs: string) =>
        topicFor(theirs) ? `Remap it to ${topicFor(theirs)}.` : `Publish ${first.type} there.`;
      const findings = topics.flatMap(({ name, type, writers }) => typeFindings(name, type, writers, fix));
      const writers = topics.flatMap((topic) => topic.writers);
      if (writers.length === 0) {
        const start = `Start it as ${isolation.credentials}, with its output remapped to that name. ${UNSEEN}`;
        findings.push(remark('no-proposer', `Proposer ${id} does not publish ${first.name}.`, start));
      }
      if (proposer.options.best_effort !== true && writers.some(({ reliable }) => !reliable)) {
        const message = `Proposer ${id} publishes ${kind} best-effort, so the runtime does not match it.`;
        findings.push(problem('qos-mismatch', message, `Set proposers.${id}.options.best_effort to true.`));
      }
      return findings;
    }),
  );
}

export function targetFindings(graph: RosGraph, manifest: Manifest, boundary: Boundary): Finding[] {
  const { name, type } = targetOf(manifest, boundary);
  const readers = graph.readers(name);
  const place = `the target of boundary ${boundary.id}`;
  const findings = typeFindings(name, type, readers, (theirs) => `Set schema to ${theirs} in ${place}.`);
  if (readers.length === 0) {
    const fix = `Start the controller, or correct resource in ${place}. ${UNSEEN}`;
    findings.push(problem('no-subscriber', `Nothing subscribes to ${name}.`, fix));
  }
  if (type === TRAJECTORY) {
    const message = `With its default parameters, joint_trajectory_controller discards any stop that is sent on ${name}.`;
    findings.push(
      remark('arm-stop', message, `Make ${place} its follow_joint_trajectory action, as the template does.`),
    );
  }
  if (boundary.target.options.latched !== true && readers.some(({ latched }) => latched)) {
    const message = `A subscriber of ${name} is transient-local, so the adapter does not match it.`;
    findings.push(problem('qos-mismatch', message, `Make it volatile, or set options.latched in ${place}.`));
  }
  return findings;
}

/** Each of Interlock's nodes is known by the link topic that only it may write. */
export function nodeFindings(graph: RosGraph, manifest: Manifest, dir: string): Finding[] {
  const fix = `ros2 launch interlock_bringup interlock.launch.py dir:=${dir}`;
  const expect = (node: string, ...topic: string[]) =>
    graph.writers(channelName(manifest, ...topic)).length > 0
      ? []
      : [problem('not-running', `${node} is not running.`, fix)];
  const adapters = manifest.execution_boundaries.filter(hasRosTarget).map(({ adapter }) => adapter.id);
  return [...expect('The runtime', 'health'), ...adapters.flatMap((id) => expect(`Adapter ${id}`, 'receipts', id))];
}
