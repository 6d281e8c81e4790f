import type { Governance } from '../documents/governance.js';
import { governingRules, uncoveredDomain } from '../documents/governance.js';
import { MODELS } from '../documents/models.js';
import { ddsTopics, OPERATIONS } from '../grants.js';
import type { Claim } from './claim.js';
import { type AuditFault, fault, fixFor } from './findings.js';
import type { Enclave } from './keystore.js';
import type { Reach, TopicRoute } from './reach.js';

type Channel = Claim['channels'][number];

export interface ChannelProof {
  faults: AuditFault[];
  /** Everyone who can send on it, with the first way found. */
  senders: Map<string, TopicRoute>;
  /** The enclaves that receive on it, whose files decide who gets through. */
  peers: Enclave[];
}

/** Checks the DDS topics of one ROS 2 name: those that its sender writes, and those that carry the answers. */
export function checkChannel(reach: Reach, claim: Claim, channel: Channel): ChannelProof {
  const { publish: sent, subscribe: answered } = ddsTopics(OPERATIONS[channel.medium].send, channel.name);
  const proposers = new Set(claim.proposers);
  const isTrusted = ({ name }: Enclave): boolean => !proposers.has(name);
  const ends = reach.enclaves([...channel.from, ...channel.to]).filter(isTrusted);
  const proof: ChannelProof = { faults: [], senders: new Map(), peers: [] };

  for (const topic of [...sent, ...answered]) {
    const isAnswer = !sent.includes(topic);
    const readers = isAnswer ? channel.from : channel.to;
    // Where the robot's own nodes receive, any enclave that can subscribe may be one of them.
    const receivers = readers.length > 0 ? reach.enclaves(readers) : reach.receivers(topic).filter(isTrusted);
    const peers = [...receivers, ...ends];
    const governances = [...new Set([reach.keystore, ...peers].flatMap(({ governance }) => governance ?? []))];
    proof.peers = proof.peers.concat(peers);
    for (const governance of governances) proof.faults.push(...governanceFaults(reach, governance, topic));

    for (const route of reach.routes('publish', topic, governances).values()) {
      const { name } = route.enclave;
      const isProposer = proposers.has(name);
      if (isAnswer) {
        if (isProposer) proof.faults.push(...grantFaults('proposer-can-forge', route, `answer on ${channel.name}`));
      } else if (!isProposer && !channel.from.includes(name) && isRevoked(route.enclave, receivers)) {
        const message = `${name} has a grant on ${channel.name}, but every receiver has revoked it.`;
        proof.faults.push(fault('revoked-writer', route.verdict, message, name));
      } else if (!proof.senders.has(name)) {
        proof.senders.set(name, route);
        proof.faults.push(...senderFaults(route, channel, isProposer));
      }
    }
    if (governances.every((governance) => authenticatesOrigin(reach, governance, topic))) continue;
    for (const { enclave, verdict } of reach.routes('subscribe', topic, governances).values()) {
      if (!proposers.has(enclave.name) || isOwnChannel(channel, enclave.name)) continue;
      const message = `${enclave.name} can read ${topic}. Without origin authentication that gives it the writer's key.`;
      proof.faults.push(fault('reader-can-forge', verdict, message, enclave.name));
    }
  }
  return proof;
}

/** What a proposer forges on its own proposals or decisions deceives only itself. */
function isOwnChannel({ role, from, to }: Channel, proposer: string): boolean {
  return (role === 'proposal' && from.includes(proposer)) || (role === 'decision' && to.includes(proposer));
}

function senderFaults(route: TopicRoute, { role, medium, name, from }: Channel, isProposer: boolean): AuditFault[] {
  const act = `${OPERATIONS[medium].send} ${role === 'target' ? '' : `the ${role} ${medium} `}${name}`;
  const own = from.includes(route.enclave.name);
  if (role === 'target' && isProposer) return grantFaults('proposer-can-write', route, act);
  if (role === 'target') return own ? [] : grantFaults('other-writer', route, act);
  if (role !== 'proposal') return isProposer ? grantFaults('proposer-can-forge', route, act) : [];
  if (own) return [];
  const [first, ...rest] = grantFaults(isProposer ? 'proposer-can-forge' : 'other-writer', route, act);
  return [{ ...(first as AuditFault), disproves: ['proposerBlocked'] }, ...rest];
}

function grantFaults(
  code: AuditFault['code'],
  { enclave: { name }, verdict, verdicts, borrowedFrom }: TopicRoute,
  act: string,
): AuditFault[] {
  const models = MODELS.filter((model) => verdicts[model.name]).map(({ title }) => title);
  const under = models.length < MODELS.length ? ` (${models.join(', ')})` : '';
  const found = fault(code, verdict, `${name} can ${act}: ${verdict.reason}${under}.`, name);
  if (!borrowedFrom) return [found];
  return [
    { ...found, fix: fixFor('borrowed-grant') },
    fault('borrowed-grant', verdict, `${name} can present this file and use the grant of ${borrowedFrom}.`, name),
  ];
}

function isRevoked(writer: Enclave, receivers: Enclave[]): boolean {
  const serial = writer.certificate?.serial as string;
  const others = receivers.filter((receiver) => receiver !== writer);
  return others.length > 0 && others.every(({ revocations }) => revocations?.serials.has(serial));
}

function authenticatesOrigin({ domain }: Reach, governance: Governance, topic: string): boolean {
  const kinds = MODELS.map(
    (model) => governingRules(governance, domain, topic, model).topicRule?.metadataProtection.value,
  );
  return kinds.every((kind) => kind?.endsWith('_WITH_ORIGIN_AUTHENTICATION'));
}

function governanceFaults({ domain }: Reach, governance: Governance, topic: string): AuditFault[] {
  const faults: AuditFault[] = [];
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
