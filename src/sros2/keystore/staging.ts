import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { InterlockError } from '../../core/errors.js';

/** Files on their way into a keystore. Paths are relative to it. */
export interface StagedFiles {
  folder(path: string, mode?: number): void;
  file(path: string, content: string | Uint8Array, mode?: number): void;
  link(path: string, target: string): void;
}

function stageIn(root: string): StagedFiles {
  const made = new Set<string>();
  const folder = (path: string, mode = 0o755) => {
    if (!made.has(path)) mkdirSync(join(root, path), { recursive: true, mode });
    made.add(path);
  };
  const placed = (path: string) => {
    folder(dirname(path));
    return join(root, path);
  };
  return {
    folder,
    file: (path, content, mode = 0o644) => writeFileSync(placed(path), content, { mode, flag: 'wx' }),
    link: (path, target) => symlinkSync(target, placed(path)),
  };
}

/** `public` goes first, so that a replaced CA stops vouching for the old grants before anything else changes. */
function moveInto(from: string, to: string): void {
  const entries = readdirSync(from, { withFileTypes: true });
  entries.sort((one, other) => Number(other.name === 'public') - Number(one.name === 'public'));
  for (const entry of entries) {
    const source = join(from, entry.name);
    const target = join(to, entry.name);
    if (entry.isDirectory() && lstatSync(target, { throwIfNoEntry: false })) moveInto(source, target);
    else renameSync(source, target);
  }
  rmdirSync(from);
}

/**
 * Changes a keystore wholly or not at all. Files are built in `.staging`, which is also the lock. Renaming it to
 * `.pending` commits them, and the next run finishes a move that was cut short. Other files keep owner, mode and ACL.
 */
export async function staged<T>(keystore: string, build: (stage: StagedFiles) => T | Promise<T>): Promise<T> {
  const staging = join(keystore, '.staging');
  const pending = join(keystore, '.pending');
  if (existsSync(keystore) && !statSync(keystore).isDirectory()) {
    throw new InterlockError('usage', `${keystore} is a file; name a folder`);
  }
  const created = mkdirSync(keystore, { recursive: true, mode: 0o755 });
  try {
    mkdirSync(staging, 0o700);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'EEXIST') throw cause;
    throw new InterlockError('refused', `${staging} exists: if no other command is writing this keystore, remove it`);
  }
  let result: T;
  try {
    if (existsSync(pending)) moveInto(pending, keystore);
    result = await build(stageIn(staging));
    renameSync(staging, pending);
  } catch (error) {
    rmSync(staging, { recursive: true });
    if (created) rmdirSync(keystore);
    throw error;
  }
  moveInto(pending, keystore);
  return result;
}

/** As `staged`, for a new or empty folder outside the keystore that it is made from. */
export function stagedAnew<T>(source: string, folder: string, build: (stage: StagedFiles) => T): Promise<T> {
  return staged(folder, (stage) => {
    if (readdirSync(folder).length > 1) throw new InterlockError('usage', `${folder} is not empty; name a new folder`);
    if (realpathSync(folder).startsWith(`${realpathSync(source)}/`)) {
      throw new InterlockError('usage', `${folder} lies inside ${source}; name a folder beside it`);
    }
    return build(stage);
  });
}
