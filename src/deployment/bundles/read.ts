import { InterlockError } from '../../core/errors.js';
import { type Bundle, openBundle } from '../../core/manifest/bundle.js';
import { layout, readSigned } from '../files.js';
import { operatorsOf } from '../keys/trust.js';

/** The two commands that make an edited manifest or a new key take effect, for use in advice. */
export const BUILD_AND_ACTIVATE = '`interlock bundle build` and `interlock bundle activate`';

/** Reads a bundle and verifies it against the folder's operators. By default, the active one. */
export function readBundle(dir: string, file = layout.bundle(dir, 'active')): Bundle {
  const signed = readSigned(file, `Make one with ${BUILD_AND_ACTIVATE}`);
  const operators = operatorsOf(dir);
  try {
    return openBundle(signed, operators);
  } catch (error) {
    throw error instanceof InterlockError ? new InterlockError(error.code, `${file}: ${error.message}`) : error;
  }
}
