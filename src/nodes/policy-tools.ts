// What `interlock policy test` and `interlock policy replay` read from files.
import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { InterlockError, messageOf } from '../core/errors.js';
import { type Cases, CasesSchema, runCase } from '../core/policy/cases.js';
import type { Comparison } from '../core/policy/comparison.js';
import { compilePolicy, type Policy } from '../core/policy/compile.js';
import { LogReplay } from '../core/runtime/replay.js';
import { problemsIn } from '../core/validator.js';
import { layout } from '../deployment/files.js';
import { chunksOf, linesOf } from '../os/lines.js';
import { YamlFile } from '../os/yaml-file.js';
import { BAG_FILE_NAME, formatOf, METADATA_FILE_NAME } from '../ros2/bags/formats.js';
import { Domains } from './domains.js';

const GIVE_A_SOURCE = 'Give the output of `interlock log export`, or a ROS 2 bag';

export interface CaseResult {
  name: string;
  passed: boolean;
  /** With the file and line of the case. */
  failure?: string;
}

export function testPolicy(policy: Policy, casesFile: string): CaseResult[] {
  const file = new YamlFile(casesFile);
  file.refuse(problemsIn(file.value, CasesSchema));
  const { defaults, cases } = file.value as Cases;
  return cases.map((given, index) => {
    const located = (message: string): string => file.describe({ path: ['cases', index], message });
    try {
      const failure = runCase(policy, given, defaults);
      return { name: given.name, passed: !failure, failure: failure && located(failure) };
    } catch (error) {
      throw new InterlockError('unreadable', located(messageOf(error)));
    }
  });
}

/** Runs a log export, a bag or, by default, the folder's own log through a candidate policy. */
export async function replayPolicy(dir: string, candidate: Policy, source?: string): Promise<Comparison> {
  if (!source) return replayOwnLog(dir, candidate);
  if (!isBag(source)) return replayExport(source, candidate);
  const { readBundle } = await import('../deployment/bundles/read.js');
  const { replayBag } = await import('../ros2/bags/replay.js');
  const { manifest } = readBundle(dir);
  const { policy, problems } = compilePolicy(manifest, await new Domains({ dir }).for(manifest));
  if (problems[0]) throw new InterlockError('unreadable', `the active bundle does not compile: ${problems[0].message}`);
  return replayBag(source, policy, candidate);
}

async function replayOwnLog(dir: string, candidate: Policy): Promise<Comparison> {
  const { openLog } = await import('../deployment/log-export.js');
  const log = openLog(dir);
  try {
    const { first, last } = log.range();
    return replayLines(layout.log(dir), log.lines(first, last), candidate).comparison;
  } finally {
    log.database.close();
  }
}

function replayExport(file: string, candidate: Policy): Comparison {
  const { comparison, sealed } = replayLines(file, linesOf(file), candidate);
  if (sealed) return comparison;
  throw new InterlockError('unreadable', `${file} is empty or cut short: it does not end in a seal. ${GIVE_A_SOURCE}`);
}

function replayLines(
  file: string,
  lines: Iterable<string>,
  candidate: Policy,
): { comparison: Comparison; sealed: boolean } {
  const replay = new LogReplay(candidate);
  let number = 0;
  let sealed = false;
  for (const line of lines) {
    number++;
    if (!line) continue;
    sealed = false;
    // Half of all records are receipts, which policy never reads.
    if (line.slice(0, 128).includes('"type":"receipt"')) continue;
    try {
      const record = JSON.parse(line);
      if (typeof record.seq !== 'number') throw new Error('it has no seq');
      sealed = record.type === 'seal';
      replay.add(record);
    } catch (error) {
      const problem = `not a log record (${messageOf(error)})`;
      throw new InterlockError('unreadable', `${file}:${number}: ${problem}. ${GIVE_A_SOURCE}`);
    }
  }
  return { comparison: replay.comparison, sealed };
}

/** A pipe is never a bag, and is not looked into: that would use up its first bytes. */
function isBag(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return stats?.isDirectory() ?? false;
  return BAG_FILE_NAME.test(path) || basename(path) === METADATA_FILE_NAME || formatOf(chunksOf(path)) !== undefined;
}
