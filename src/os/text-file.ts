import { readFileSync, statSync } from 'node:fs';
import { InterlockError, messageOf } from '../core/errors.js';

const MAX_FILE_BYTES = 1 << 23;

/** Reads a UTF-8 file that a person may have named or written. `fix` ends the message if that fails. */
export function readText(
  file: string,
  fix = 'Check the path, and that --dir is a folder made by `interlock init`',
): string {
  try {
    const stats = statSync(file);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES >> 20} MiB`);
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
      throw new InterlockError('unreadable', `${file}: save it as UTF-8`);
    }
    const problem = code === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new InterlockError('unreadable', `${file}: ${problem}. ${fix}`);
  }
}
