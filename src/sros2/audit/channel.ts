import type { Governance } from '../documents/governance.js';
import { governingRules, uncoveredDomain } from '../documents/governance.js';
import { MODELS } from '../documents/models.js';
import { ddsTopics, OPERATIONS } from '../grants.js';
import type { Claim } from './claim.js';
import { CODES, type Fault, fault } from './findings.js';
import type { Enclave } from './keystore.js';
import type { Reach, TopicRoute } from './reach.js';

type Channel = Claim['channels'][number];

export interface ChannelProof {
  faults: Fault[];
  /** Everyone who can send on it, with the first way found. */
  senders: Map<string, TopicRoute>;
  /** The enclaves that receive on it, whose files decide who gets through. */
  peers: Enclave[];
}

/** Checks the DDS topics of one ROS 2 name: those that its sender writes, and those that carry the answers. */
export function checkChannel(reach: Reach, claim: Claim, channel: Channel): ChannelProof {
  const { publish: sent, subscribe: answered } = ddsTopics(OPERATIONS[channel.medium][0], channel.name);
  const proposers = new Set(claim.proposers);
  const named = (names: string[]) => names.flatMap((name) => reach.keystore.enclaves.get(name) ?? []);
  const proof: ChannelProof = { faults: [], senders: new Map(), peers: [] };

  for (const topic of [...sent, ...answered]) {
    const forward = sent.includes(topic);
    const readers = forward ? channel.to : channel.from;
    // Where the robot's own nodes receive, any enclave that can subscribe may be one of them.
    const receivers = readers.length
      ? named(readers)
      : reach.receivers(topic).filter(({ name }) => !proposers.has(name));
    const peers = [...receivers, ...named([...channel.from, ...channel.to]).filter(({ name }) => !proposers.has(name))];
    const governances = [...new Set([reach.keystore, ...peers].flatMap(({ governance }) => governance ?? []))];
    proof.peers = [...proof.peers, ...peers];
    for (const governance of governances) proof.faults.push(...governanceFaults(reach, governance, topic));

    for (const route of reach.routes('publish', topic, governances).values()) {
      const { name } = route.enclave;
      if (!forward) {
        if (proposers.has(name))
          proof.faults.push(...grantFaults('proposer-can-forge', route, `answer on ${channel.name}`));
      } else if (!proposers.has(name) && !channel.from.includes(name) && isRevoked(route.enclave, receivers)) {
        proof.faults.push(
          fault(
            'revoked-writer',
            route.verdict,
            `${name} has a grant on ${channel.name}, but every receiver has revoked it.`,
            name,
          ),
        );
      } else if (!proof.senders.has(name)) {
        proof.senders.set(name, route);
        proof.faults.push(...senderFaults(route, channel, proposers.has(name)));
      }
    }
    if (governances.every((governance) => authenticatesOrigin(reach, governance, topic))) continue;
    // What a proposer forges on its own proposals or decisions deceives only itself.
    const owners = { proposal: channel.from, decision: channel.to }[channel.role as string] ?? [];
    for (const { enclave, verdict } of reach.routes('subscribe', topic, governances).values()) {
      if (!proposers.has(enclave.name) || owners.includes(enclave.name)) continue;
      const message = `${enclave.name} can read ${topic}. Without origin authentication that gives it the writer's key.`;
      proof.faults.push(fault('reader-can-forge', verdict, message, enclave.name));
    }
  }
  return proof;
}

function senderFaults(route: TopicRoute, { role, medium, name, from }: Channel, isProposer: boolean): Fault[] {
  const act = `${OPERATIONS[medium][0]} ${role === 'target' ? '' : `the ${role} ${medium} `}${name}`;
  const own = from.includes(route.enclave.name);
  if (role === 'target' && isProposer) return grantFaults('proposer-can-write', route, act);
  if (role === 'target') return own ? [] : grantFaults('other-writer', route, act);
  if (role !== 'proposal') return isProposer ? grantFaults('proposer-can-forge', route, act) : [];
  if (own) return [];
  const [first, ...rest] = grantFaults(isProposer ? 'proposer-can-forge' : 'other-writer', route, act);
  return [{ ...(first as Fault), disproves: ['proposerBlocked'] }, ...rest];
}

function grantFaults(
  code: Fault['code'],
  { enclave: { name }, verdict, verdicts, borrowedFrom }: TopicRoute,
  act: string,
): Fault[] {
  const models = MODELS.filter((model) => verdicts[model.name]).map(({ title }) => title);
  const under = models.length < MODELS.length ? ` (${models.join(', ')})` : '';
  const found = fault(code, verdict, `${name} can ${act}: ${verdict.reason}${under}.`, name);
  if (!borrowedFrom) return [found];
  return [
    { ...found, fix: CODES['borrowed-grant'][1] },
    fault('borrowed-grant', verdict, `${name} can present this file and use the grant of ${borrowedFrom}.`, name),
  ];
}

function isRevoked(writer: Enclave, receivers: Enclave[]): boolean {
  const serial = writer.certificate?.serial as string;
  const refuses = (receiver: Enclave) => receiver.revocations?.serials.has(serial);
  return (
    receivers.some((receiver) => receiver !== writer) &&
    receivers.every((receiver) => receiver === writer || refuses(receiver))
  );
}

function authenticatesOrigin({ domain }: Reach, governance: Governance, topic: string): boolean {
  const kinds = MODELS.map(
    (model) => governingRules(governance, domain, topic, model).topicRule?.metadataProtection.value,
  );
  return kinds.every((kind) => kind?.endsWith('_WITH_ORIGIN_AUTHENTICATION'));
}

function governanceFaults({ domain }: Reach, governance: Governance, topic: string): Fault[] {
  const faults: Fault[] = [];
  const weak = (line: number | undefined, message: string) =>
    faults.push(fault('weak-governance', { file: governance.file, line }, message));
  for (const model of MODELS) {
    const { domainRule, topicRule } = governingRules(governance, domain, topic, model);
    if (!domainRule)
      weak(undefined, `No domain rule covers ${uncoveredDomain(governance, domain, model)}; check the domain.`);
    else if (!topicRule) weak(domainRule.line, `No topic rule covers ${topic}.`);
    if (domainRule?.allowUnauthenticated.value)
      weak(domainRule.allowUnauthenticated.line, 'Unauthenticated participants may join.');
    if (topicRule?.writeControl.value === false)
      weak(topicRule.writeControl.line, `Write access control is off for ${topic}.`);
    // Payload protection alone leaves sequence numbers open, so captured commands could be sent again.
    if (topicRule?.metadataProtection.value === 'NONE') {
      weak(
        topicRule.metadataProtection.line,
        `metadata_protection_kind is NONE for ${topic}, so its messages can be forged or replayed.`,
      );
    }
  }
  return faults;
}
