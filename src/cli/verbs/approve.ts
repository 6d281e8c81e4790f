import { createInterface } from 'node:readline/promises';
import { InterlockError } from '../../core/errors.js';
import { printable } from '../../core/printable.js';
import type { Pending } from '../../core/runtime/approvals.js';
import { withDir } from '../options.js';
import { answer, type Define, describe } from '../verb.js';

export const define: Define = (command) =>
  withDir(
    describe(
      command,
      'list what waits for a person, or show one action and approve it',
      'interlock approve 1f2e3d4c-57 --dir robot',
    ),
  )
    .argument('[decision]', 'the id to approve; without it, the waiting ones are listed')
    .option('--yes', 'do not ask')
    .option('--as <owner>', 'whose approver key to use, where there are several')
    .action(async (id: string | undefined, options: { dir: string; json?: boolean; yes?: boolean; as?: string }) => {
      const { approve, pendingApprovals } = await import('../../deployment/inbox/operator.js');
      const waiting = pendingApprovals(options.dir);
      if (id === undefined)
        return answer(
          options,
          { pending: waiting },
          () => waiting.map(show).join('\n\n') || 'Nothing waits for approval.',
        );

      const pending = waiting.find(({ decision_id }) => decision_id === id);
      if (!pending) throw new InterlockError('refused', `${id} is not waiting for approval; it may have expired`);
      (options.json ? console.error : console.log)(printable(show(pending)));
      if (!options.yes && !(await confirmed()))
        return answer(options, { approved: false, ...pending }, () => 'Not approved.', false);
      const file = approve(options.dir, pending, options.as);
      answer(
        options,
        { approved: true, file, ...pending },
        () => 'Approved. It runs once, if policy still gives this very action.',
      );
    });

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
