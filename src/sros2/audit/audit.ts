import type { Finding, Validation } from '../../core/boundary/provider.js';
import { InterlockError } from '../../core/errors.js';
import { type Verdict, verdictUnder } from '../documents/evaluate.js';
import { eachModel, type Model, type ModelName } from '../documents/models.js';
import { ddsTopics, type Operation, type Topics } from '../grants.js';
import { type TargetClaim, targetClaim } from './claim.js';
import { checkAssumedDomain, checkDomainIsServed } from './domains.js';
import { conclude, isProven, waiverProblem } from './findings.js';
import type { LoadOptions } from './keystore.js';
import { checkOneWayDeny } from './needs.js';
import { proveClaim } from './proof.js';
import { Reach, type TopicRoute } from './reach.js';
import { openSource } from './source.js';

export interface SourceOptions extends LoadOptions {
  /** By default 0, unless the keystore is for another domain or allows more there: then it must be given. */
  domain?: number;
}

/** One enclave's way to a name. */
export interface Permission {
  enclave: string;
  topic: string;
  /** The subject whose grant it has to present, when that is not its own. */
  borrowedFrom?: string;
  verdicts: Record<ModelName, Verdict>;
}

/** The answer about one target. Other providers' answers have only the first three fields, and a `boundary`. */
export interface Audit {
  target: string;
  proven: boolean;
  validation: Validation;
  boundary?: string;
  /** An unsigned policy is never proven. This says whether its grants would be, under the usual subjects. */
  policyHolds?: boolean;
  details?: {
    source: string;
    domain: number;
    at: number;
    enclaves: number;
    adapter: string;
    proposers: string[];
    routes: Permission[];
  };
}

export interface Permitted {
  enclaves: string[];
  routes: Permission[];
  /** What is wrong with the keystore itself. A blocking one means that others may have a way too. */
  findings: Finding[];
}

/**
 * Proves that only the adapter can reach a target, from a keystore's folder or an unsigned policy file.
 *
 * @example
 * await audit('keystore', { medium: 'topic', name: '/cmd_vel', adapter: '/base_adapter', proposers: ['/planner'] });
 */
export async function audit(source: string, claim: TargetClaim, options: SourceOptions = {}): Promise<Audit> {
  const { domain = 0 } = options;
  const name = rosName(claim.name);
  const adapter = enclaveName(claim.adapter);
  const proposers = claim.proposers.map(enclaveName);
  const problem = claim.waivers?.map(waiverProblem).find(Boolean);
  if (problem) throw new InterlockError('usage', problem);
  const keystore = await openSource(source, options);
  const reach = new Reach(keystore, domain);
  const whole = targetClaim({ ...claim, name, adapter, proposers });
  const { validation, routes } = proveClaim(reach, whole);
  if (options.domain === undefined) {
    checkDomainIsServed(reach);
    if (isProven(validation)) checkAssumedDomain(reach, (each) => intrudersIn(proveClaim(each, whole).validation));
  }
  const { at, enclaves, signed } = keystore;
  return {
    target: `${claim.medium} ${name}`,
    proven: signed && isProven(validation),
    ...(!signed && { policyHolds: isProven(validation) }),
    validation,
    details: {
      source,
      domain,
      at,
      enclaves: enclaves.size,
      adapter,
      proposers,
      routes: explain(reach, 'publish', routes),
    },
  };
}

/** The enclaves that have a way to the target which they should not have. */
function intrudersIn({ findings }: Validation): string[] {
  return findings
    .filter(({ blocking, code }) => blocking && code !== 'missing-grant')
    .flatMap(({ subject }) => subject ?? []);
}

/** Lists every enclave that some model lets do any part of an operation on a ROS 2 name. */
export async function whoCan(
  source: string,
  operation: Operation,
  name: string,
  options: SourceOptions = {},
): Promise<Permitted> {
  const side = operation === 'subscribe' ? 'subscribe' : 'publish';
  const topics = ddsTopics(operation, rosName(name))[side];
  const reach = new Reach(await openSource(source, options), options.domain ?? 0);
  const firstRoutesIn = (each: Reach) => new Map(topics.toReversed().flatMap((topic) => [...each.routes(side, topic)]));
  const firsts = [...firstRoutesIn(reach).values()];
  if (firsts.length === 0) checkDomainIsServed(reach);
  if (options.domain === undefined) checkAssumedDomain(reach, (each) => [...firstRoutesIn(each).keys()]);
  const routes = explain(reach, side, firsts);
  const warnings = firsts.flatMap(({ enclave, topic }) => checkOneWayDeny(reach, enclave, topic));
  return {
    enclaves: routes.map(({ enclave }) => enclave),
    routes,
    findings: conclude([...reach.keystore.faults, ...warnings], []).findings,
  };
}

/** Adds to each route the deciding rule of the models that refuse it. */
function explain({ keystore: { at }, domain }: Reach, operation: keyof Topics, routes: TopicRoute[]): Permission[] {
  const explained = routes.map(
    ({ enclave: { name, subject, permissions }, topic, borrowedFrom, verdicts, verdict }) => {
      const refusal = (model: Model): Verdict =>
        subject && permissions
          ? verdictUnder(permissions, { operation, topic, domain, subject, at }, model)
          : { ...verdict, allowed: false, reason: 'this rule does not apply' };
      return {
        enclave: name,
        topic,
        borrowedFrom,
        verdicts: eachModel((model) => verdicts[model.name] ?? refusal(model)),
      };
    },
  );
  return explained.sort((one, other) => (one.enclave < other.enclave ? -1 : 1));
}

/** A name as people type it, with or without its outer slashes. */
function absolute(typed: string): string {
  return `/${typed.trim().split('/').filter(Boolean).join('/')}`;
}

function enclaveName(typed: string): string {
  if (!typed.trim()) throw notAName(typed);
  return absolute(typed);
}

function rosName(typed: string): string {
  if (/^r[tqr]\//.test(typed.trim())) {
    throw new InterlockError('usage', `"${typed}" is a DDS name: give the ROS 2 name, like /cmd_vel for rt/cmd_vel`);
  }
  const name = absolute(typed);
  if (!/^(\/[A-Za-z_]\w*)+$/.test(name) || name.length > 255) throw notAName(typed);
  return name;
}

function notAName(typed: string): InterlockError {
  return new InterlockError('usage', `"${typed}" is no ROS 2 name: write it in full, like /robot/cmd_vel`);
}
