import { attempt } from '../core/errors.js';
import type { DecisionRecord, LogRecord } from '../core/runtime/records.js';
import { brief } from './describe-value.js';
import { readable } from './readable.js';

const LABEL_WIDTH = 15;
const MAX_RESULT_CHARACTERS = 500;

function summary(record: LogRecord): string {
  switch (record.type) {
    case 'decision': {
      const { decision_id, proposer, action, proposed, authorized } = record;
      const value = `${brief(proposed)}${authorized ? ` -> ${brief(authorized)}` : ''}`;
      return `${decision_id} ${proposer} ${action} ${verdictOf(record)} ${value}`;
    }
    case 'receipt':
      return `${record.decision_id ?? '-'} ${record.adapter} ${record.action ?? '-'} ${record.status} (${record.reason}) ${record.deviation ?? ''}`;
    case 'deviation':
      return `${record.decision_id ?? '-'} ${record.adapter} ${record.reason}: ${record.detail}`;
    case 'boundary_health':
      return `${record.boundary} is ${record.state}${record.reason && `: ${record.reason}: ${record.detail}`}`;
    case 'stop':
      return `${record.decision_id ?? '-'} ${record.action} ${record.reason} ${record.detail}`;
    case 'event':
      return `${record.event} ${record.detail}`;
    case 'dropped':
      return `${record.proposer} ${record.cause} x${record.count}`;
    case 'claim':
      return `${record.proposer} ${record.actions.join(' ')}`;
    case 'state':
      return record.name;
    default:
      return '';
  }
}

export function describeRecord(record: LogRecord): string {
  const oneLine = summary(record).replaceAll(/\n\s*/g, ' | ');
  return `${isoTime(record.at)} ${record.type.padEnd(LABEL_WIDTH)} ${oneLine}`.trimEnd();
}

/** Tells one decision from proposal to receipt. `sequel` holds the later records about it. */
export function describeDecision(decision: DecisionRecord, sequel: LogRecord[]): string {
  const { proposer, action, at, boundary, binding, authorized, envelope, approval } = decision;
  const rows: string[] = [];
  const add = (label: string, text: string): void => {
    if (text) rows.push(`${label.padEnd(LABEL_WIDTH)}${text}`.trimEnd());
  };

  add('proposal', `${proposer} proposed ${action} at ${isoTime(at)}: ${brief(decision.proposed)}`);
  for (const [party, { name, compute, credentials, secret_store }] of Object.entries(decision.isolation)) {
    add(
      'isolation',
      `${party} in ${name}: compute ${compute}, credentials ${credentials}, secret store ${secret_store}`,
    );
  }
  if (boundary) {
    const { id, state, provider, provider_version, adapter_identity, target, waivers } = boundary;
    add('boundary', `${id} was ${state}; ${provider} v${provider_version}; ${adapter_identity} to ${target}`);
    add('waivers', waivers.map(({ code, subject, reason }) => `${code} for ${subject} (${reason})`).join('; '));
  }
  const states = Object.entries(decision.state ?? {});
  add('state', states.map(([name, { seq, age_ms }]) => `${name} ${age_ms} ms old (record ${seq})`).join(', '));
  for (const { rule, provider, effective_inputs } of binding.replacements) {
    const how = provider ? `${provider} ${JSON.stringify(effective_inputs)}` : 'a direct replacement';
    add('rule', `${rule}: ${how}`);
  }
  add('validators', binding.validators.join(', '));
  add('decision', `${verdictOf(decision)} under version ${decision.policy_version} ${decision.detail ?? ''}`);
  if (authorized) add('replaced by', brief(authorized));
  if (approval) add('approval', `of ${decision.request_id}, by key ${JSON.parse(approval.body).kid}`);
  if (envelope) {
    const { envelope_id, exp } = JSON.parse(envelope.body);
    add('authorization', `envelope ${envelope_id}, until ${isoTime(exp)}`);
  }
  for (const record of sequel) add(record.type, `+${record.at - at} ms ${summary(record)} ${resultOf(record)}`);
  if (envelope && !sequel.some(({ type }) => type === 'receipt')) add('receipt', 'none yet');
  return rows.join('\n');
}

function verdictOf({ verdict, reason, rule }: DecisionRecord): string {
  return rule ? `${verdict} (${reason}, rule ${rule})` : `${verdict} (${reason})`;
}

function isoTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}

function resultOf(record: LogRecord): string {
  const result: string | undefined = record.type === 'receipt' ? JSON.parse(record.body).result : undefined;
  if (!result) return '';
  // An adapter of someone else's making may send a result that is not JSON.
  const unpacked = attempt(() => JSON.stringify(readable(JSON.parse(result))));
  return (unpacked ?? result).slice(0, MAX_RESULT_CHARACTERS);
}
