import { isAbsolute, relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Audit } from '../audit/audit.js';
import { assumptionsOf } from './summary.js';

/** SARIF 2.1.0. Code scanning wants a file for each result, so `fallback` stands in where a finding has none. */
export function sarifOf(audits: Audit[], fallback: string): object {
  const findings = audits.flatMap(({ target, validation }) =>
    validation.findings.map((finding) => ({ target, ...finding })),
  );
  const fixes = new Map(findings.map(({ code, fix }) => [code, fix]));
  const rules = [...fixes].map(([id, text]) => ({
    id,
    shortDescription: { text: id.replaceAll('-', ' ') },
    help: { text },
  }));
  const results = findings.map(({ target, code, blocking, file, line, message, fix, waived, subject }) => ({
    ruleId: code,
    level: blocking ? 'error' : 'warning',
    // Unescaped, brackets in a name would be read as a link.
    message: { text: `${message} ${fix}`.replace(/[\\[\]]/g, '\\$&') },
    locations: [
      {
        physicalLocation: {
          artifactLocation: { uri: uriOf(file ?? fallback) },
          ...(line && { region: { startLine: line } }),
        },
      },
    ],
    ...(waived && { suppressions: [{ kind: 'external', justification: waived }] }),
    properties: { target, subject },
  }));
  const properties = { proven: audits.every(({ proven }) => proven), assumptions: assumptionsOf(audits) };
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [{ tool: { driver: { name: 'interlock', rules } }, results, properties }],
  };
}

/** Relative for a file below the working folder, which is how a repository's files are found. */
function uriOf(file: string): string {
  const path = relative('', file);
  if (path.startsWith('..') || isAbsolute(path)) return pathToFileURL(resolve(file)).href;
  return path.split('/').map(encodeURIComponent).join('/') || '.';
}
