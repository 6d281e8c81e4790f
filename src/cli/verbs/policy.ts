import { join } from 'node:path';
import type { Command } from 'commander';
import type { DecisionPair, ReplayedDecision } from '../../core/policy/comparison.js';
import type { Policy } from '../../core/policy/compile.js';
import { layout } from '../../deployment/files.js';
import { brief, briefChange } from '../describe-value.js';
import { withDir } from '../options.js';
import { readable } from '../readable.js';
import { answer, type Define, describe } from '../verb.js';

type Options = { dir: string; manifest?: string; json?: boolean };

export const define: Define = (command) => {
  command.description('try a manifest on test cases, or on what really happened');
  command.addHelpText('after', '\nExample:\n  interlock policy test --dir robot');
  const verb = (name: string, summary: string, example: string): Command =>
    withDir(describe(command.command(name), summary, `interlock policy ${name} ${example}--dir robot`)).option(
      '--manifest <file>',
      "the manifest to try; by default the folder's",
    );

  verb('test', 'run YAML cases; exit 1 if any fails', '')
    .argument('[files...]', "by default the folder's policy.test.yaml")
    .action(test);
  verb('replay', 'show what a manifest would decide differently; exit 1 if anything', 'run.mcap --manifest new.yaml ')
    .argument('[source]', "a log export, a bag's folder, or one .mcap or .db3 file; by default the folder's log")
    .action(replay);
};

async function test(files: string[], options: Options): Promise<void> {
  const policy = await policyOf(options);
  const { testPolicy } = await import('../../nodes/policy-tools.js');
  const caseFiles = files.length > 0 ? files : [join(options.dir, 'policy.test.yaml')];
  const cases = caseFiles.flatMap((file) => testPolicy(policy, file));
  const passed = cases.filter((result) => result.passed).length;
  const failed = cases.length - passed;
  const lines = cases.map(({ name, failure }) => (failure ? `FAIL ${name}\n     ${failure}` : `ok   ${name}`));
  lines.push(`${passed} of ${cases.length} cases pass`);
  answer(options, { passed, failed, cases }, () => lines.join('\n'), failed === 0);
}

async function replay(source: string | undefined, options: Options): Promise<void> {
  const policy = await policyOf(options);
  const { replayPolicy } = await import('../../nodes/policy-tools.js');
  const comparison = await replayPolicy(options.dir, policy, source);
  const { decisions, changed, skipped, transitions } = comparison;
  const examples = comparison.examples.map((pair) => ({
    ...pair,
    before: withReadableValue(pair.before),
    after: withReadableValue(pair.after),
  }));
  const skippedNote = skipped > 0 ? ` ${skipped} more were not policy's to make.` : '';
  const lines = [
    `${changed} of ${decisions} decisions would change.${skippedNote}`,
    ...Object.entries(transitions).map(([transition, count]) => `${String(count).padStart(8)}  ${transition}`),
    ...examples.map(describeChange),
  ];
  answer(options, { ...comparison, examples }, () => lines.join('\n'), changed === 0);
}

async function policyOf({ dir, manifest = layout.manifest(dir) }: Options): Promise<Policy> {
  const { compileManifest } = await import('../../nodes/compile-manifest.js');
  const { policy } = await compileManifest(dir, manifest);
  return policy;
}

function withReadableValue(decision: ReplayedDecision): ReplayedDecision {
  return { ...decision, authorized: decision.authorized && readable(decision.authorized) };
}

function describeChange({ at, decision_id = '', proposer, action, before, after }: DecisionPair): string {
  const [was, is] = briefChange(before.authorized, after.authorized) ?? [valueOrReason(before), valueOrReason(after)];
  const subject = `${new Date(at).toISOString()} ${decision_id} ${proposer} ${action}`;
  return `${subject}: ${before.verdict} ${was}  =>  ${after.verdict} ${is}`;
}

function valueOrReason({ reason, authorized }: ReplayedDecision): string {
  return authorized === undefined ? `(${reason})` : brief(authorized);
}
