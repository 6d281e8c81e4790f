import { type Waiver, waiverProblem } from './findings.js';

/** The `configuration` of a `builtin.sros2` protection. Paths are relative to the deployment folder. */
export interface Configuration {
  keystore: string;
  domain: number;
  waivers?: Waiver[];
  superseded?: string[];
}

const KEYS = ['keystore', 'domain', 'waivers', 'superseded'];

export function configurationProblems(configuration: Record<string, unknown>): string[] {
  const { keystore, domain, waivers = [], superseded = [] } = configuration;
  const isPath = (value: unknown) => typeof value === 'string' && value !== '';
  const ofWaiver = (waiver: Waiver | null) =>
    waiver && Object.keys(waiver).sort().join() === 'code,enclave,reason'
      ? waiverProblem(waiver)
      : 'a waiver has a code, an enclave and a reason';
  return [
    ...Object.keys(configuration).map((key) => !KEYS.includes(key) && `"${key}" is not one of ${KEYS.join(', ')}`),
    !isPath(keystore) && 'keystore must be the path of a folder',
    !(Number.isInteger(domain) && Number(domain) >= 0 && Number(domain) <= 232) &&
      'domain must be a whole number from 0 to 232',
    ...(Array.isArray(waivers) ? waivers.map(ofWaiver) : ['waivers must be a list']),
    !(Array.isArray(superseded) && superseded.every(isPath)) && 'superseded must be a list of files',
  ].filter((problem) => typeof problem === 'string');
}
