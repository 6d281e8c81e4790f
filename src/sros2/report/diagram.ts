import type { Finding } from '../../core/boundary/provider.js';
import type { Audit } from '../audit/audit.js';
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
const [ROW, TOP, GATE, TARGET] = [58, 36, 520, 660];

/** Who reaches the target and who is stopped. Rows of one kind fold into a count, so its size has a bound. */
export function diagramOf(audit: Audit): Markup {
  const rows = rowsOf(audit);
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

function rowsOf({ validation: { writers, findings, valid, exclusive, proposerBlocked }, details }: Audit): Row[] {
  // Blocking findings come first, so each name keeps its worst.
  const worst = new Map<string | undefined, Finding>();
  for (const finding of findings.toReversed())
    if (standingOf(finding) !== 'warning') worst.set(finding.subject, finding);
  const proposers = new Set(details?.proposers);
  const reaching = new Set(writers);
  const writerRow = (name: string): Row => {
    const finding = worst.get(name);
    const role = name === details?.adapter ? 'adapter' : proposers.has(name) ? 'proposer' : 'writer';
    if (!finding) return { name, note: `${role}, permitted`, tone: 'good', line: 'through' };
    const tone = finding.blocking ? 'blocking' : 'waived';
    return {
      name,
      note: `${role}, ${finding.blocking ? 'finding' : 'waived'}: ${finding.code}`,
      tone,
      line: 'through',
    };
  };
  const proposerRow = (name: string): Row => {
    const code = worst.get(name)?.blocking && worst.get(name)?.code;
    if (!code && proposerBlocked) return { name, note: 'proposer, refused', tone: 'plain', line: 'stopped' };
    return {
      name,
      note: `proposer, no grant but not proven blocked${code ? `: ${code}` : ''}`,
      tone: 'blocking',
      line: 'around',
    };
  };
  const rows = [...writers.map(writerRow), ...[...proposers].filter((name) => !reaching.has(name)).map(proposerRow)];
  // A finding about someone without a grant, such as a shared Unix user, is a way around the grants.
  for (const [name, { code, blocking }] of worst) {
    if (name === undefined || reaching.has(name) || proposers.has(name)) continue;
    const note = `no grant, ${blocking ? 'finding' : 'waived'}: ${code}`;
    rows.push({ name, note, tone: blocking ? 'blocking' : 'waived', line: 'around' });
  }
  const kinds = new Map<string, Row[]>();
  for (const row of rows) kinds.get(row.note)?.push(row) ?? kinds.set(row.note, [row]);
  const rank = (note: string) =>
    ['adapter', 'proposer', 'writer', 'no grant'].findIndex((role) => note.startsWith(role));
  const folded = [...kinds]
    .sort(([one], [other]) => rank(one) - rank(other))
    .flatMap(([, all]) => {
      if (all.length <= MOST_OF_A_KIND + 1) return all;
      return [...all.slice(0, MOST_OF_A_KIND), { ...(all[0] as Row), name: `${all.length - MOST_OF_A_KIND} more` }];
    });
  const rest = details ? details.enclaves - rows.length : 0;
  const name = rest > 0 ? `${rest} other enclave${rest === 1 ? '' : 's'}` : 'everyone else';
  const keystoreWide =
    !valid || (!exclusive && findings.some(({ blocking, code }) => blocking && /governance|key/.test(code)));
  const others: Row = keystoreWide
    ? { name, note: 'no grant, but see the findings', tone: 'blocking', line: 'around' }
    : { name, note: 'refused', tone: 'plain', line: 'stopped' };
  return [...folded, others];
}

function shortened(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text;
}
