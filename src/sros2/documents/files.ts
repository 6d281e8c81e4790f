import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { type Governance, parseGovernance } from './governance.js';
import { type Permissions, parsePermissions } from './permissions.js';
import { readMessage } from './smime.js';
import { DocumentError, MAX_DOCUMENT_BYTES } from './xml.js';

const PROBLEMS: Record<string, string> = {
  ENOENT: 'it is missing',
  ELOOP: 'it is a loop of symbolic links',
  EACCES: 'this user may not read it',
  ENOTDIR: 'its folder is a file',
};

export function unreadable(file: string, error: unknown): DocumentError {
  if (error instanceof DocumentError) return error;
  const { code = '', message } = error as NodeJS.ErrnoException;
  return new DocumentError(file, null, PROBLEMS[code] ?? message);
}

/** Reads a regular file of bounded size. A pipe or a device is refused without waiting on it. */
export function readBounded(file: string): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > MAX_DOCUMENT_BYTES) throw new Error('it is larger than 8 MB');
    const bytes = Buffer.allocUnsafe(stats.size + 1);
    if (readSync(descriptor, bytes) !== stats.size) throw new Error('it changed while it was read');
    return bytes.subarray(0, stats.size);
  } catch (error) {
    throw unreadable(file, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Reads the content of an XML or S/MIME file, without checking its signature. */
export function readPermissions(file: string): Permissions {
  const { xml, firstLine } = readMessage(readBounded(file), file);
  return parsePermissions(xml, file, firstLine);
}

/** Reads the content of an XML or S/MIME file, without checking its signature. */
export function readGovernance(file: string): Governance {
  const { xml, firstLine } = readMessage(readBounded(file), file);
  return parseGovernance(xml, file, firstLine);
}
