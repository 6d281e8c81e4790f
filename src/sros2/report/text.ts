import type { Finding } from '../../core/boundary/provider.js';
import type { Audit, Permitted } from '../audit/audit.js';
import { listed } from '../audit/findings.js';
import type { Answer } from '../documents/evaluate.js';
import { MODELS } from '../documents/models.js';
import { assumptionsOf, groupFindings, headlineOf, scopeText, standingOf } from './summary.js';

type Place = Pick<Finding, 'file' | 'line'>;

const SHOWN = 5;

export function placeOf({ file, line }: Place): string {
  return `${file ?? ''}${line ? `:${line}` : ''}`;
}

/** A headline, then the deciding rule under each model. */
export function answerText(
  headline: string,
  { verdicts }: Pick<Answer, 'verdicts'>,
  notes: (Place & { message: string })[] = [],
): string {
  const rows = MODELS.map(({ name, title }) => {
    const verdict = verdicts[name];
    return `  ${title.padEnd(14)} ${verdict.allowed ? 'yes' : 'no '}  ${verdict.reason} (${placeOf(verdict)})`;
  });
  const remarks = notes.map((note) => `Note: ${placeOf(note)}: ${note.message}. A DDS may refuse the whole document.`);
  return [headline, ...rows, ...remarks].join('\n');
}

export function permittedText(question: string, { routes, findings }: Permitted): string {
  const count = ['No enclave', '1 enclave'][routes.length] ?? `${routes.length} enclaves`;
  const each = routes.map((route) =>
    answerText(`${route.enclave}${route.borrowedFrom ? `, with the grant of ${route.borrowedFrom}` : ''}`, route),
  );
  const doubt = findings.some(({ blocking }) => blocking)
    ? ['The keystore has faults, so others may be able to as well.']
    : [];
  return [`${count} can ${question}.`, ...each, ...doubt, ...findingsText(findings)].join('\n\n');
}

export function auditText(audits: Audit[]): string {
  const sections = audits.flatMap((audit) => {
    const { writers, findings } = audit.validation;
    const facts = [scopeText(audit), `Writers: ${listed(writers, 20) || 'none'}`].filter(Boolean);
    return [[headlineOf(audit), ...facts].join('\n  '), ...findingsText(findings)];
  });
  return [...sections, ['Assumptions', ...assumptionsOf(audits)].join('\n  - ')].join('\n\n');
}

/** Every waived finding is shown. Of the others, a few of each code. */
export function findingsText(findings: Finding[]): string[] {
  return groupFindings(findings).map((group) => {
    const [first] = group;
    const shown = first.waived ? group : group.slice(0, SHOWN);
    const lines = shown.flatMap((finding) => [
      ...(finding.file ? [placeOf(finding)] : []),
      `  ${finding.message}`,
      ...(finding.waived ? [`  Waived: ${finding.waived}`] : []),
    ]);
    if (group.length > shown.length) lines.push(`and ${group.length - shown.length} more, which --json lists`);
    return [`${standingOf(first)}: ${first.code}`, ...lines, ...(first.waived ? [] : [`Fix: ${first.fix}`])].join(
      '\n  ',
    );
  });
}
