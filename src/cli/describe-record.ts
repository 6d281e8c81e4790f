import { attempt } from '../core/errors.js';
import type { DecisionRecord, LogRecord } from '../core/runtime/records.js';
import { brief } from './describe-value.js';
import { readable } from './readable.js';

const MOST_RESULT_CHARACTERS = 500;

function summary(record: LogRecord): string {
  switch (record.type) {
    case 'decision': {
      const { decision_id, proposer, action, verdict, reason, rule, proposed, authorized } = record;
      const value = `${brief(proposed)}${authorized ? ` -> ${brief(authorized)}` : ''}`;
      return `${decision_id} ${proposer} ${action} ${verdict} (${reason}${rule && `, rule ${rule}`}) ${value}`;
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
  return `${new Date(record.at).toISOString()} ${record.type.padEnd(15)} ${summary(record).replaceAll(/\n\s*/g, ' | ')}`.trimEnd();
}

/** Tells one decision from proposal to receipt. `sequel` holds the later records about it. */
export function explain(decision: DecisionRecord, sequel: LogRecord[]): string {
  const { boundary, binding, isolation, envelope, approval } = decision;
  const time = (at: number) => new Date(at).toISOString();
  const rows: [string, unknown][] = [
    [
      'proposal',
      `${decision.proposer} proposed ${decision.action} at ${time(decision.at)}: ${brief(decision.proposed)}`,
    ],
    ...Object.entries(isolation).map(([party, { name, compute, credentials, secret_store }]): [string, string] => [
      'isolation',
      `${party} in ${name}: compute ${compute}, credentials ${credentials}, secret store ${secret_store}`,
    ]),
    [
      'boundary',
      boundary &&
        `${boundary.id} was ${boundary.state}; ${boundary.provider} v${boundary.provider_version}; ${boundary.adapter_identity} to ${boundary.target}`,
    ],
    ['waivers', boundary?.waivers.map(({ code, subject, reason }) => `${code} for ${subject} (${reason})`).join('; ')],
    [
      'state',
      Object.entries(decision.state ?? {})
        .map(([name, { seq, age_ms }]) => `${name} ${age_ms} ms old (record ${seq})`)
        .join(', '),
    ],
    ...binding.replacements.map(({ rule, provider, effective_inputs }): [string, string] => [
      'rule',
      `${rule}: ${provider ? `${provider} ${JSON.stringify(effective_inputs)}` : 'a direct replacement'}`,
    ]),
    ['validators', binding.validators.join(', ')],
    [
      'decision',
      `${decision.verdict} (${decision.reason}${decision.rule && `, rule ${decision.rule}`}) under version ${decision.policy_version} ${decision.detail ?? ''}`,
    ],
    ['replaced by', decision.authorized && brief(decision.authorized)],
    ['approval', approval && `of ${decision.request_id}, by key ${JSON.parse(approval.body).kid}`],
    [
      'authorization',
      envelope && `envelope ${JSON.parse(envelope.body).envelope_id}, until ${time(JSON.parse(envelope.body).exp)}`,
    ],
    ...sequel.map((record): [string, string] => [
      record.type,
      `+${record.at - decision.at} ms ${summary(record)} ${resultOf(record)}`,
    ]),
    ['receipt', envelope && !sequel.some(({ type }) => type === 'receipt') && 'none yet'],
  ];
  return rows.flatMap(([label, text]) => (text ? `${label.padEnd(15)}${text}`.trimEnd() : [])).join('\n');
}

function resultOf(record: LogRecord): string {
  const result: string | undefined = record.type === 'receipt' ? JSON.parse(record.body).result : undefined;
  if (!result) return '';
  // An adapter of someone else's making may send a result that is not JSON.
  const unpacked = attempt(() => JSON.stringify(readable(JSON.parse(result))));
  return (unpacked ?? result).slice(0, MOST_RESULT_CHARACTERS);
}
