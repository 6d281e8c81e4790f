import type { Finding } from '../../core/boundary/provider.js';
import type { Audit } from '../audit/audit.js';
import { memo } from '../audit/memo.js';
import { html, type Markup } from './markup.js';
import { standingOf } from './summary.js';

interface Row {
  name: string;
  note: string;
  tone: 'good' | 'blocking' | 'waived' | 'plain';
  /** `around` gets there, or may, by something other than a grant on the target. */
  line: 'through' | 'around' | 'stopped';
}

const MOST_OF_A_KIND = 5;
/** The order of the rows, by how their notes start. */
const ROLES = ['adapter', 'proposer', 'writer', 'no grant'];
// In pixels: the height of a row, the margin above the first, and where the gate and the target stand.
const ROW = 58;
const TOP = 36;
const GATE = 520;
const TARGET = 660;

/** Who reaches the target and who is stopped. Rows of one kind fold into a count, so its size has a bound. */
export function diagramOf(audit: Audit): Markup {
  const named = namedRows(audit);
  const rows = [...folded(named), everyoneElse(audit, named.length)];
  const height = TOP + Math.max(rows.length, 1) * ROW;
  const middle = (TOP + height - 10) / 2;
  const drawn = rows.map(({ name, note, tone, line }, index) => {
    const y = TOP + index * ROW + 24;
    const path =
      line === 'stopped'
        ? html`<path d="M400 ${y}H${GATE - 8}m0 -9v18"/>`
        : html`<path class="${line}" d="M400 ${y}H${GATE}C${GATE + 70} ${y} ${TARGET - 80} ${middle} ${TARGET - 10} ${middle}"/>`;
    return html`<g class="${tone}"><title>${name}</title>${path}<rect x="1" y="${y - 24}" width="399" height="48" rx="6"/>
<text class="name" x="14" y="${y - 4}">${shortened(name, 44)}</text><text class="note" x="14" y="${y + 15}">${note}</text></g>`;
  });
  const arrow =
    rows.some(({ line }) => line !== 'stopped') && html`<path class="arrow" d="M${TARGET} ${middle}l-12 -7v14z"/>`;
  return html`<svg viewBox="0 0 960 ${height}" role="img" aria-label="Who reaches ${audit.target}">
<path class="gate" d="M${GATE} 24V${height}"/><text class="note" x="${GATE}" y="14" text-anchor="middle">access control</text>
${drawn}${arrow}<g class="target"><title>${audit.target}</title><rect x="${TARGET}" y="${middle - 24}" width="299" height="48" rx="6"/>
<text class="name" x="${TARGET + 14}" y="${middle + 5}">${shortened(audit.target, 32)}</text></g></svg>`;
}

/** A row for each writer, each proposer, and anyone else whom a finding is about. */
function namedRows({ validation: { writers, findings, proposerBlocked }, details }: Audit): Row[] {
  // Blocking findings come first, so each name keeps its worst.
  const worst = new Map<string | undefined, Finding>();
  for (const finding of findings.toReversed()) {
    if (standingOf(finding) !== 'warning') worst.set(finding.subject, finding);
  }
  const proposers = new Set(details?.proposers);
  const reaching = new Set(writers);
  const rows = writers.map((name): Row => {
    const otherRole = proposers.has(name) ? 'proposer' : 'writer';
    const role = name === details?.adapter ? 'adapter' : otherRole;
    const finding = worst.get(name);
    if (finding) return findingRow(name, role, finding, 'through');
    return { name, note: `${role}, permitted`, tone: 'good', line: 'through' };
  });
  for (const name of proposers) {
    if (!reaching.has(name)) rows.push(proposerRow(name, worst.get(name), proposerBlocked));
  }
  // A finding about someone without a grant, such as a shared Unix user, is a way around the grants.
  for (const [name, finding] of worst) {
    if (name === undefined || reaching.has(name) || proposers.has(name)) continue;
    rows.push(findingRow(name, 'no grant', finding, 'around'));
  }
  return rows;
}

function findingRow(name: string, role: string, { blocking, code }: Finding, line: Row['line']): Row {
  if (blocking) return { name, note: `${role}, finding: ${code}`, tone: 'blocking', line };
  return { name, note: `${role}, waived: ${code}`, tone: 'waived', line };
}

function proposerRow(name: string, finding: Finding | undefined, proposerBlocked: boolean): Row {
  const cause = finding?.blocking ? `: ${finding.code}` : '';
  if (!cause && proposerBlocked) return { name, note: 'proposer, refused', tone: 'plain', line: 'stopped' };
  return { name, note: `proposer, no grant but not proven blocked${cause}`, tone: 'blocking', line: 'around' };
}

function folded(rows: Row[]): Row[] {
  const kinds = new Map<string, Row[]>();
  for (const row of rows) memo(kinds, row.note, () => []).push(row);
  const rank = (note: string): number => ROLES.findIndex((role) => note.startsWith(role));
  return [...kinds]
    .sort(([one], [other]) => rank(one) - rank(other))
    .flatMap(([, all]) => {
      if (all.length <= MOST_OF_A_KIND + 1) return all;
      return [...all.slice(0, MOST_OF_A_KIND), { ...(all[0] as Row), name: `${all.length - MOST_OF_A_KIND} more` }];
    });
}

function everyoneElse({ validation: { findings, valid, exclusive }, details }: Audit, named: number): Row {
  const rest = details ? details.enclaves - named : 0;
  const noun = rest === 1 ? 'enclave' : 'enclaves';
  const name = rest > 0 ? `${rest} other ${noun}` : 'everyone else';
  const opensToAll = findings.some(({ blocking, code }) => blocking && /governance|key/.test(code));
  if (valid && (exclusive || !opensToAll)) return { name, note: 'refused', tone: 'plain', line: 'stopped' };
  return { name, note: 'no grant, but see the findings', tone: 'blocking', line: 'around' };
}

function shortened(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text;
}
