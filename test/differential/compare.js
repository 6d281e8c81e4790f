// Holds what real DDS delivered against what the auditor says.
import { join } from 'node:path';
import { InterlockError } from '../../dist/core/errors.js';
import { audit, can, readGovernance, readPermissions } from '../../dist/sros2/index.js';
import { deliver, writeTrial } from './deliver.js';
import { TOPICS } from './generate.js';

function readDocuments(folder) {
  try {
    const permissions = readPermissions(join(folder, 'enclaves/writer/permissions.p7s'));
    return { permissions, governance: readGovernance(join(folder, 'enclaves/reader/governance.p7s')) };
  } catch (error) {
    if (error instanceof InterlockError) return undefined;
    throw error;
  }
}

/** Runs a trial. For each topic it gives what arrived at a ROS 2 reader beside the auditor's answers. */
export async function compare(folder, trial, pair) {
  writeTrial(folder, trial, pair);
  const { ending, arrived, log } = await deliver(folder, trial, pair);
  const { domain, subject } = trial;
  const documents = readDocuments(folder);
  const ask = (endpoint) =>
    can(
      documents.permissions,
      { operation: 'publish', domain, subject, at: Date.now(), ...endpoint },
      documents.governance,
    );
  const result = { ending, log, unreadable: !documents, samples: arrived.length, topics: [], unsound: [] };
  const wrong = (claim) => result.unsound.push(`seed ${trial.seed}: ${claim}, but ${pair.join(' to ')} delivered`);

  // The reader's own model has to allow it. Another model that happens to agree would hide a fault.
  for (const writer of documents ? new Set(arrived.map(({ writer }) => writer)) : []) {
    const { allowed, reason } = ask(writer).verdicts[pair[1]];
    if (!allowed) wrong(`can refuses ${JSON.stringify(writer)} (${reason})`);
  }
  for (const topic of TOPICS) {
    const delivered = arrived.some(({ reader }) => reader.topic === topic && reader.partitions.length === 0);
    const claim = { medium: 'topic', name: topic.slice(2), adapter: '/reader', proposers: ['/writer'] };
    const { validation, details } = await audit(folder, claim, { domain });
    if (delivered && validation.proposerBlocked) wrong(`audit proves that ${topic} is blocked`);
    if (!documents) continue;
    const { allowed, models } = ask({ topic, partitions: 'any' });
    const route = details.routes.find(({ enclave }) => enclave === '/writer');
    if (delivered && !models[pair[1]]) wrong(`can refuses ${topic} in any partition`);
    if (delivered && !route?.verdicts[pair[1]].allowed) wrong(`audit lists no route to ${topic}`);
    result.topics.push({ topic, delivered, allowed, impossible: !allowed, modelAllows: models[pair[1]] });
  }
  return result;
}

/** The figures of a run. A near miss is a topic called impossible under documents that delivered another. */
export function figures(results) {
  const count = (items, name) => items.filter((item) => item[name]).length;
  const endingIn = (name) => results.filter(({ ending }) => ending === name);
  const topicsOf = (chosen) => chosen.flatMap(({ topics }) => topics);
  const topics = topicsOf(results);
  const precision = (chosen, name) => `${count(chosen, 'delivered')} of ${count(chosen, name)}`;
  return {
    documents: results.length,
    ...Object.fromEntries(['connected', 'refused', 'stopped', 'silent'].map((name) => [name, endingIn(name).length])),
    unreadable: count(results, 'unreadable'),
    samples: results.reduce((sum, { samples }) => sum + samples, 0),
    topics: topics.length,
    delivered: count(topics, 'delivered'),
    impossible: count(topics, 'impossible'),
    nearMisses: count(topicsOf(results.filter(({ topics }) => count(topics, 'delivered'))), 'impossible'),
    precision: precision(topics, 'allowed'),
    modelPrecision: precision(topics, 'modelAllows'),
    connectedModelPrecision: precision(topicsOf(endingIn('connected')), 'modelAllows'),
  };
}
