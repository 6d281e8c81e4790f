import type { Finding } from '../../core/boundary/provider.js';
import type { Audit } from '../audit/audit.js';
import { MODELS } from '../documents/models.js';
import { diagramOf } from './diagram.js';
import { html, Markup } from './markup.js';
import { assumptionsOf, FLAGS, groupFindings, headlineOf, scopeText, standingOf } from './summary.js';
import { placeOf } from './text.js';

const SHOWN = 5;
const STYLE = new Markup(`
:root { color-scheme: light dark; --ink: #1c2330; --paper: #fff; --plain: #5d6778; --good: #0a7038; --blocking: #b8231d; --waived: #8f5b00 }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ef; --paper: #14181f; --plain: #9aa5b5; --good: #56cf8a; --blocking: #ff8a80; --waived: #f0b849 }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 960px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
.good { color: var(--good) } .blocking { color: var(--blocking) } .waived { color: var(--waived) } .plain, .warning { color: var(--plain) }
h1 { margin-bottom: 0 } h2 { font-size: 1.15em; margin-top: 1.6em } h3 { font-size: 1em; margin: 0 }
code, .name { font: 14px ui-monospace, monospace } code { color: var(--plain); font-size: 13px }
.flags { display: flex; flex-wrap: wrap; gap: 0.2em 1.6em; list-style: none; padding: 0; font-size: 14px }
article { border-left: 4px solid; padding: 0.1em 0 0.1em 1em; margin: 1.2em 0 } article p { color: var(--ink); margin: 0.4em 0 }
summary { cursor: pointer } table { border-collapse: collapse; width: 100% } th, td { text-align: left; vertical-align: top; padding: 0.3em 0.6em; border-bottom: 1px solid #8884 }
th, td:not(:first-child, :last-child) { white-space: nowrap } td:first-child { min-width: 12em }
svg { width: 100% } rect { fill: currentColor; fill-opacity: 0.07; stroke: currentColor } path { fill: none; stroke: currentColor; stroke-width: 2 }
text { fill: var(--ink) } .note { font-size: 13px; fill: currentColor } .arrow { fill: currentColor; stroke: none }
.around { stroke-dasharray: 6 5 } .gate { stroke: var(--plain); stroke-width: 6; opacity: 0.35 }`);

/** One page with no script, which loads nothing. */
export function htmlOf(audits: Audit[]): string {
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Interlock audit</title><style>${STYLE}</style></head><body>
${audits.map(sectionOf)}
<h2>Assumptions</h2><ul>${assumptionsOf(audits).map((text) => html`<li>${text}</li>`)}</ul>
</body></html>
`.text;
}

function sectionOf(audit: Audit): Markup {
  const { validation, policyHolds } = audit;
  const flags = Object.entries(FLAGS).map(([flag, text]) => {
    const holds = validation[flag as keyof typeof FLAGS];
    return html`<li class="${holds ? 'good' : 'blocking'}">${holds ? '✓' : '✗'} ${text}</li>`;
  });
  return html`<section><h1 class="${toneOf(audit)}">${headlineOf(audit)}</h1>
<code>${scopeText(audit)}</code>${policyHolds === undefined && html`<ul class="flags">${flags}</ul>`}
<h2>Who reaches the target</h2>${diagramOf(audit)}${writersOf(audit)}
<h2>Findings</h2>${validation.findings.length ? groupFindings(validation.findings).map(articleOf) : html`<p>None.</p>`}</section>`;
}

function toneOf({ proven, policyHolds }: Audit): string {
  if (proven) return 'good';
  return policyHolds ? 'waived' : 'blocking';
}

function writersOf({ validation: { writers }, details }: Audit): Markup {
  const rows = details?.routes.map(({ enclave, verdicts }) => {
    const deciding = Object.values(verdicts).find(({ allowed }) => allowed) ?? verdicts.spec;
    const cells = MODELS.map(({ name }) => html`<td>${verdicts[name].allowed ? 'yes' : 'no'}</td>`);
    return html`<tr><td>${enclave}</td>${cells}<td>${deciding.reason}<br><code>${placeOf(deciding)}</code></td></tr>\n`;
  });
  const list = rows
    ? html`<table><tr><th>Enclave</th>${MODELS.map(({ title }) => html`<th>${title}</th>`)}<th>Deciding rule</th></tr>${rows}</table>`
    : html`<ul>${writers.map((name) => html`<li>${name}</li>`)}</ul>`;
  return html`<details${writers.length <= SHOWN && ' open'}><summary>Every writer (${writers.length})</summary>${list}</details>`;
}

function articleOf(group: [Finding, ...Finding[]]): Markup {
  const [first] = group;
  const items = group.map(
    (each) =>
      html`<p>${each.message}${each.waived && html` <b>Waived:</b> ${each.waived}`}${!!each.file && html`<br><code>${placeOf(each)}</code>`}</p>\n`,
  );
  const rest = first.waived ? [] : items.splice(SHOWN);
  return html`<article class="${standingOf(first)}"><h3>${first.code} (${standingOf(first)})</h3>${items}
${rest.length > 0 && html`<details><summary>${rest.length} more</summary>${rest}</details>`}<p><b>Fix:</b> ${first.fix}</p></article>`;
}
