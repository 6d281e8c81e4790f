import { join } from 'node:path';
import type { Answer } from '../../core/policy/dry-run.js';
import type { Change } from '../../core/runtime/replay.js';
import { layout } from '../../deployment/files.js';
import { brief, briefChange } from '../describe-value.js';
import { withDir } from '../options.js';
import { readable } from '../readable.js';
import { answer, type Define, describe } from '../verb.js';

type Options = { dir: string; manifest?: string; json?: boolean };

async function load({ dir, manifest = layout.manifest(dir) }: Options) {
  const { policy } = await (await import('../../nodes/compile-manifest.js')).compileManifest(dir, manifest);
  return { policy, ...(await import('../../nodes/policy-tools.js')) };
}

export const define: Define = (command) => {
  command.description('try a manifest on test cases, or on what really happened');
  command.addHelpText('after', '\nExample:\n  interlock policy test --dir robot');
  const verb = (name: string, summary: string, example: string) =>
    withDir(describe(command.command(name), summary, `interlock policy ${name} ${example}--dir robot`)).option(
      '--manifest <file>',
      "the manifest to try; by default the folder's",
    );

  verb('test', 'run YAML cases; exit 1 if any fails', '')
    .argument('[files...]', "by default the folder's policy.test.yaml")
    .action(async (files: string[], options: Options) => {
      const { policy, testPolicy } = await load(options);
      const cases = (files.length > 0 ? files : [join(options.dir, 'policy.test.yaml')]).flatMap((file) =>
        testPolicy(policy, file),
      );
      const failed = cases.filter(({ passed }) => !passed).length;
      const lines = cases.map(({ name, failure }) => (failure ? `FAIL ${name}\n     ${failure}` : `ok   ${name}`));
      const passed = cases.length - failed;
      answer(
        options,
        { passed, failed, cases },
        () => [...lines, `${passed} of ${cases.length} cases pass`].join('\n'),
        failed === 0,
      );
    });

  verb('replay', 'show what a manifest would decide differently; exit 1 if anything', 'run.mcap --manifest new.yaml ')
    .argument('[source]', "a log export, a bag's folder, or one .mcap or .db3 file; by default the folder's log")
    .action(async (source: string | undefined, options: Options) => {
      const { policy, replayPolicy } = await load(options);
      const comparison = await replayPolicy(options.dir, policy, source);
      const { decisions, changed, skipped, transitions } = comparison;
      const examples = comparison.examples.map((change) => ({
        ...change,
        before: readableAnswer(change.before),
        after: readableAnswer(change.after),
      }));
      const lines = [
        `${changed} of ${decisions} decisions would change.${skipped ? ` ${skipped} more were not policy's to make.` : ''}`,
        ...Object.entries(transitions).map(([transition, count]) => `${`${count}`.padStart(8)}  ${transition}`),
        ...examples.map(describeChange),
      ];
      answer(options, { ...comparison, examples }, () => lines.join('\n'), changed === 0);
    });
};

const readableAnswer = (given: Answer): Answer => ({
  ...given,
  authorized: given.authorized && readable(given.authorized),
});

function describeChange({ at, decision_id = '', proposer, action, before, after }: Change): string {
  const whole = ({ reason, authorized }: Answer) => (authorized === undefined ? `(${reason})` : brief(authorized));
  const [was, is] = briefChange(before.authorized, after.authorized) ?? [whole(before), whole(after)];
  const subject = `${new Date(at).toISOString()} ${decision_id} ${proposer} ${action}`;
  return `${subject}: ${before.verdict} ${was}  =>  ${after.verdict} ${is}`;
}
