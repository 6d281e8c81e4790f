import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { InterlockError } from '../../core/errors.js';
import { printable } from '../../core/printable.js';
import type { Pending } from '../../core/runtime/approvals.js';
import { withDir } from '../options.js';
import { print } from '../output.js';
import { answer, describe, type FolderOptions } from '../verb.js';

export function define(command: Command): void {
  const summary = 'list what waits for a person, or show one action and approve it';
  withDir(describe(command, summary, 'interlock approve 1f2e3d4c-57 --dir robot'))
    .argument('[decision]', 'the id to approve; without it, the waiting ones are listed')
    .option('--yes', 'do not ask')
    .option('--as <owner>', 'whose approver key to use, where there are several')
    .action(run);
}

async function run(id: string | undefined, options: FolderOptions & { yes?: boolean; as?: string }): Promise<void> {
  const { approve, pendingApprovals } = await import('../../deployment/inbox/operator.js');
  const waiting = pendingApprovals(options.dir);
  if (id === undefined) {
    answer(options, { pending: waiting }, () => waiting.map(show).join('\n\n') || 'Nothing waits for approval.');
    return;
  }

  const pending = waiting.find(({ decision_id }) => decision_id === id);
  if (!pending) throw new InterlockError('refused', `${id} is not waiting for approval; it may have expired`);
  if (options.json) console.error(printable(show(pending)));
  else print(printable(show(pending)));
  if (!options.yes && !(await confirmed())) {
    answer(options, { approved: false, ...pending }, () => 'Not approved.', false);
    return;
  }
  const file = approve(options.dir, pending, options.as);
  const text = 'Approved. It runs once, if policy still gives this very action.';
  answer(options, { approved: true, file, ...pending }, () => text);
}

function show({ decision_id, proposer, rule, expires, request, authorized, resource_scope }: Pending): string {
  return [
    `${decision_id}: ${proposer} (${request.principal_did}, tenant ${request.tenant_id}) asks for ${request.action} on ${request.target}`,
    `Rule ${rule} needs approval by ${new Date(expires).toISOString()}.`,
    ...(resource_scope.length > 0 ? [`It may reach ${JSON.stringify(resource_scope)}.`] : []),
    `Exactly this will run (SHA-256 ${request.parameters_digest}):`,
    JSON.stringify(authorized, null, 2),
  ].join('\n');
}

async function confirmed(): Promise<boolean> {
  if (!process.stdin.isTTY) throw new InterlockError('usage', 'there is no terminal to ask at; pass --yes to approve');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const reply = await terminal.question('Approve? [y/N] ').catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(reply.trim());
}
