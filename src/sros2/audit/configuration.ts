import { type Waiver, waiverProblem } from './findings.js';

/** The `configuration` of a `builtin.sros2` protection. Paths are relative to the deployment folder. */
export interface Configuration {
  keystore: string;
  domain: number;
  waivers?: Waiver[];
  superseded?: string[];
}

/** The highest domain whose RTPS ports fit in 16 bits. */
export const MAX_DOMAIN = 232;
const KEYS = ['keystore', 'domain', 'waivers', 'superseded'];

export function configurationProblems(configuration: Record<string, unknown>): string[] {
  const { keystore, domain, waivers = [], superseded = [] } = configuration;
  const problems = Object.keys(configuration)
    .filter((key) => !KEYS.includes(key))
    .map((key) => `"${key}" is not one of ${KEYS.join(', ')}`);
  if (!isPath(keystore)) problems.push('keystore must be the path of a folder');
  if (!isDomain(domain)) problems.push(`domain must be a whole number from 0 to ${MAX_DOMAIN}`);
  if (Array.isArray(waivers)) problems.push(...waivers.flatMap((waiver) => problemOf(waiver) ?? []));
  else problems.push('waivers must be a list');
  if (!Array.isArray(superseded) || !superseded.every(isPath)) problems.push('superseded must be a list of files');
  return problems;
}

export function isDomain(value: unknown): boolean {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= MAX_DOMAIN;
}

function isPath(value: unknown): boolean {
  return typeof value === 'string' && value !== '';
}

function problemOf(waiver: Waiver | null): string | undefined {
  if (waiver && Object.keys(waiver).sort().join() === 'code,enclave,reason') return waiverProblem(waiver);
  return 'a waiver has a code, an enclave and a reason';
}
