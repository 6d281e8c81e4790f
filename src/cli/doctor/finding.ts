import type { Finding } from '../../core/boundary/provider.js';
import { messageOf } from '../../core/errors.js';

/** Something that keeps the robot from moving, or from being protected. */
export function problem(code: string, message: string, fix: string, file: string | null = null): Finding {
  return { code, blocking: true, file, line: null, message, fix };
}

/** Something that may be as intended, such as a proposer that is not running. */
export function remark(code: string, message: string, fix: string): Finding {
  return { ...problem(code, message, fix), blocking: false };
}

/** Turns a refusal into a finding, so that the other checks still run. */
export async function guarded(
  code: string,
  fix: string,
  check: () => Finding[] | Promise<Finding[]>,
): Promise<Finding[]> {
  try {
    return await check();
  } catch (error) {
    return [problem(code, messageOf(error), fix)];
  }
}
