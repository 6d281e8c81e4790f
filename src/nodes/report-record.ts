import type { LogRecord } from '../core/runtime/records.js';
import type { Report } from '../os/reporter.js';

/** Reports those of the runtime's records that an operator at the console needs to see. The log has them all. */
export function reportRecord(record: LogRecord, report: Report): void {
  switch (record.type) {
    case 'boundary_health': {
      const parts = [`${record.boundary} is ${record.state}`, record.reason, record.detail];
      report(record.type, parts.filter(Boolean).join(': '));
      break;
    }
    case 'decision': {
      const { proposer, action, verdict, reason, rule, decision_id } = record;
      if (verdict === 'deny') report('denied', `${proposer} ${action}: ${reason}${rule && ` (rule ${rule})`}`);
      if (verdict === 'require_approval') report('approval_required', `${proposer} ${action}: ${decision_id}`);
      break;
    }
    case 'deviation':
      report(record.type, `${record.adapter}: ${record.reason}: ${record.detail}`);
      break;
    case 'dropped':
      report(record.type, `${record.proposer}: ${record.cause}`);
      break;
    case 'stop':
      report(record.type, `${record.action}: ${record.reason}`);
      break;
    case 'event':
      // `BundleFollower` reports a refused bundle itself, and says what stays live.
      if (record.event !== 'bundle_refused') report(record.event, record.detail);
  }
}
