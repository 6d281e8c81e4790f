import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { InterlockError } from '../../core/errors.js';
import type { Bundle } from '../../core/manifest/bundle.js';
import { adapterIds, targetName } from '../../core/manifest/parties.js';
import { layout } from '../../deployment/files.js';
import { liveStatus } from '../../http/status/client.js';
import { withDir } from '../options.js';
import { answer, describe, describeGroup, type FolderOptions } from '../verb.js';

const ACTIVATION_TIMEOUT_MS = 60_000;
const POLL_MS = 50;

export function define(command: Command): void {
  const example = 'interlock bundle build --dir robot && interlock bundle activate --dir robot';
  describeGroup(command, 'sign a manifest, look into a bundle, or make one live', example);
  const verb = (name: string, summary: string): Command =>
    withDir(describe(command.command(name), summary, `interlock bundle ${name} --dir robot`));

  verb('build', 'check manifest.yaml and sign it into bundles/VERSION.json').action(build);
  verb('inspect', 'verify a bundle and show what it holds')
    .argument('[file]', 'by default the active bundle')
    .action(inspect);
  verb('activate', 'prove a bundle and make it live, also while commands flow')
    .argument('[file]', "by default the bundle of manifest.yaml's version")
    .option('--rollback', 'sign leave to go back to a lower version')
    .action(activate);
}

async function build(options: FolderOptions): Promise<void> {
  const { buildBundle } = await import('../../nodes/deployment.js');
  const { bundle, file, warnings } = await buildBundle(options.dir);
  const lines = [...warnings.map((warning) => `warning: ${warning}`), `Signed ${titleOf(bundle)} into ${file}`];
  answer(options, { file, version: bundle.manifest.version, digest: bundle.digest, warnings }, () => lines.join('\n'));
}

async function inspect(file: string | undefined, options: FolderOptions): Promise<void> {
  const { readBundle } = await import('../../deployment/bundles/read.js');
  const bundle = readBundle(options.dir, file);
  const { manifest, digest, kid, iat, rollback_from, keys } = bundle;
  const adapters = adapterIds(manifest);
  const result = { version: manifest.version, digest, kid, iat, rollback_from, adapters, keys, manifest };
  answer(options, result, () => contentsOf(bundle).join('\n'));
}

async function activate(file: string | undefined, options: FolderOptions & { rollback?: boolean }): Promise<void> {
  const { dir } = options;
  const { readManifest } = await import('../../deployment/manifest/read.js');
  const { activateBundle } = await import('../../nodes/deployment.js');
  const source = file ?? layout.bundle(dir, readManifest(layout.manifest(dir)).manifest.version);
  const before = await liveStatus(dir);
  const bundle = await activateBundle(dir, source, options);
  const live = before !== undefined && (await waitUntilLive(dir, bundle, before.bundle_refused));
  const result = { version: bundle.manifest.version, digest: bundle.digest, live };
  const sequel = live ? 'It is live.' : 'The runtime takes it up when it starts.';
  answer(options, result, () => `Activated ${titleOf(bundle)}. ${sequel}`);
}

/** Gives false if the runtime ends meanwhile. */
async function waitUntilLive(dir: string, bundle: Bundle, earlierRefusal: string | null): Promise<boolean> {
  const { peekAt } = await import('../../deployment/bundles/revisions.js');
  for (let waited = 0; waited < ACTIVATION_TIMEOUT_MS; waited += POLL_MS) {
    const status = await liveStatus(dir);
    if (!status) return false;
    if (status.policy_digest === bundle.digest) return true;
    const active = peekAt(layout.bundle(dir, 'active'));
    if (active && active.digest !== bundle.digest)
      throw new InterlockError('refused', `another command has activated ${titleOf(active)} since`);
    if (status.bundle_refused && status.bundle_refused !== earlierRefusal) {
      throw new InterlockError(
        'refused',
        `the runtime keeps version ${status.policy_version}: ${status.bundle_refused}`,
      );
    }
    await sleep(POLL_MS);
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
