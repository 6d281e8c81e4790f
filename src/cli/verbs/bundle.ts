import { setTimeout as sleep } from 'node:timers/promises';
import { InterlockError } from '../../core/errors.js';
import type { Bundle } from '../../core/manifest/bundle.js';
import { adapterIds, targetName } from '../../core/manifest/parties.js';
import { layout } from '../../deployment/files.js';
import { liveStatus } from '../../http/status/client.js';
import { withDir } from '../options.js';
import { answer, type Define, describe } from '../verb.js';

type Options = { dir: string; json?: boolean; rollback?: boolean };
const bundles = () => import('../../nodes/deployment.js');

export const define: Define = (command) => {
  command.description('sign a manifest, look into a bundle, or make one live');
  command.addHelpText(
    'after',
    '\nExample:\n  interlock bundle build --dir robot && interlock bundle activate --dir robot',
  );
  const verb = (name: string, summary: string) =>
    withDir(describe(command.command(name), summary, `interlock bundle ${name} --dir robot`));

  verb('build', 'check manifest.yaml and sign it into bundles/VERSION.json').action(async (options: Options) => {
    const { bundle, file, warnings } = await (await bundles()).buildBundle(options.dir);
    const lines = [...warnings.map((warning) => `warning: ${warning}`), `Signed ${titleOf(bundle)} into ${file}`];
    answer(options, { file, version: bundle.manifest.version, digest: bundle.digest, warnings }, () =>
      lines.join('\n'),
    );
  });

  verb('inspect', 'verify a bundle and show what it holds')
    .argument('[file]', 'by default the active bundle')
    .action(async (file: string | undefined, options: Options) => {
      const bundle = (await import('../../deployment/bundles/read.js')).readBundle(options.dir, file);
      const { manifest, digest, kid, iat, rollback_from, keys } = bundle;
      const result = {
        version: manifest.version,
        digest,
        kid,
        iat,
        rollback_from,
        adapters: adapterIds(manifest),
        keys,
        manifest,
      };
      answer(options, result, () => contentsOf(bundle).join('\n'));
    });

  verb('activate', 'prove a bundle and make it live, also while commands flow')
    .argument('[file]', "by default the bundle of manifest.yaml's version")
    .option('--rollback', 'sign leave to go back to a lower version')
    .action(async (file: string | undefined, options: Options) => {
      const { dir } = options;
      const { readManifest } = await import('../../deployment/manifest/read.js');
      const source = file ?? layout.bundle(dir, readManifest(layout.manifest(dir)).manifest.version);
      const before = await liveStatus(dir);
      const bundle = await (await bundles()).activateBundle(dir, source, options);
      const live = before !== undefined && (await takenUp(dir, bundle, before.bundle_refused));
      const result = { version: bundle.manifest.version, digest: bundle.digest, live };
      answer(
        options,
        result,
        () => `Activated ${titleOf(bundle)}. ${live ? 'It is live.' : 'The runtime takes it up when it starts.'}`,
      );
    });
};

async function takenUp(dir: string, bundle: Bundle, earlierRefusal: string | null): Promise<boolean> {
  const { peekAt } = await import('../../deployment/bundles/revisions.js');
  for (let waited = 0; waited < 60_000; waited += 50) {
    const status = await liveStatus(dir);
    if (!status || status.policy_digest === bundle.digest) return status !== undefined;
    const active = peekAt(layout.bundle(dir, 'active'));
    if (active && active.digest !== bundle.digest)
      throw new InterlockError('refused', `another command has activated ${titleOf(active)} since`);
    if (status.bundle_refused && status.bundle_refused !== earlierRefusal) {
      throw new InterlockError(
        'refused',
        `the runtime keeps version ${status.policy_version}: ${status.bundle_refused}`,
      );
    }
    await sleep(50);
  }
  throw new InterlockError('refused', 'the runtime has not taken the bundle up; see its output');
}

function titleOf({ manifest, digest }: Bundle): string {
  return `version ${manifest.version} (${digest.slice(0, 12)})`;
}

function contentsOf(bundle: Bundle): string[] {
  const { manifest, kid, iat, rollback_from } = bundle;
  return [
    `${titleOf(bundle)}, signed by operator key ${kid} at ${new Date(iat).toISOString()}`,
    ...(rollback_from === null ? [] : [`a rollback from version ${rollback_from}`]),
    ...Object.entries(manifest.proposers).map(([id, { actions }]) => `proposer ${id}: ${actions.join(', ')}`),
    ...Object.entries(manifest.actions).map(
      ([kind, { schema, rules }]) => `action ${kind} (${schema}): ${rules.map(({ id }) => id).join(', ')}`,
    ),
    ...manifest.execution_boundaries.map(
      (boundary) =>
        `boundary ${boundary.id}: ${boundary.adapter.id} to ${targetName(boundary)}, proven by ${boundary.protection.provider}`,
    ),
  ];
}
