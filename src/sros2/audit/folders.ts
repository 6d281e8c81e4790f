import { type Dirent, readdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { unreadable } from '../documents/files.js';
import { DocumentError } from '../documents/xml.js';

/** A folder at or below `enclaves/`. */
export interface Folder {
  /** `/` for `enclaves/` itself. */
  name: string;
  path: string;
  real: string;
  files: Map<string, Dirent>;
}

/** A file in `enclaves/` of a copy that leaves enclaves out, where an audit would miss writers. */
export const PARTIAL_MARK = 'PARTIAL_COPY';

const MAX_DEPTH = 32;
const MAX_FOLDERS = 200_000;
const ENCLAVE_FILES = /^(cert\.pem|key\.pem|permissions\.(p7s|xml)|(identity|permissions)_ca\.cert\.pem)$/;

/** Any one of an enclave's files makes a folder an enclave, so that losing the others does not hide it. */
export function isEnclave({ name, files }: Folder): boolean {
  return [...files.keys()].some((file) => ENCLAVE_FILES.test(file)) || (name !== '/' && files.has('governance.p7s'));
}

/** Lists every folder, following symbolic links. What cannot be listed goes to `report`. */
export function listFolders(root: string, report: (error: DocumentError) => void): Folder[] {
  const folders: Folder[] = [];
  const linked = new Set<string>();
  const visit = (name: string, path: string, real: string, depth: number): void => {
    if (depth > MAX_DEPTH) throw new DocumentError(path, null, `it is more than ${MAX_DEPTH} folders deep`);
    if (folders.length >= MAX_FOLDERS) throw new DocumentError(root, null, `it has over ${MAX_FOLDERS} folders`);
    const entries = readdirSync(path, { withFileTypes: true });
    const files = new Map<string, Dirent>();
    folders.push({ name: name || '/', path, real, files });
    for (const entry of entries) {
      const child = `${path}/${entry.name}`;
      try {
        if (entry.isDirectory()) {
          visit(`${name}/${entry.name}`, child, `${real}/${entry.name}`, depth + 1);
        } else if (entry.isSymbolicLink() && !isFileName(entry.name) && statSync(child).isDirectory()) {
          const target = realpathSync(child);
          if (linked.has(target) || `${real}/`.startsWith(target.replace(/\/?$/, '/'))) {
            throw new Error('it is a loop of symbolic links, or a second link to one folder');
          }
          linked.add(target);
          visit(`${name}/${entry.name}`, child, target, depth + 1);
        } else {
          files.set(entry.name, entry);
        }
      } catch (error) {
        report(unreadable(child, error));
      }
    }
  };
  try {
    visit('', root, realpathSync(root), 0);
  } catch (error) {
    report(unreadable(root, error));
  }
  return folders;
}

/** The names that are always read, so that a link to a folder under one of them is reported then. */
function isFileName(name: string): boolean {
  return ENCLAVE_FILES.test(name) || name === 'governance.p7s';
}

/** The path to read a file by. Links to one file mostly give one path, which saves reading it for every enclave. */
export function sourceOf({ path, real, files }: Folder, file: string): string {
  if (!files.get(file)?.isSymbolicLink()) return `${path}/${file}`;
  const target = readlinkSync(`${path}/${file}`);
  // After a name that may itself be a link, only the kernel knows where `..` leads.
  return target.replace(/^(\.\.\/)+/, '').includes('..') ? `${path}/${file}` : resolve(real, target);
}
