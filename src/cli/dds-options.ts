import { type Command, InvalidArgumentError, Option } from 'commander';
import type { SourceOptions } from '../sros2/audit/audit.js';
import { instant } from './options.js';

/** Gathers an option that may be given several times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function domainOption(description: string): Option {
  return new Option('--domain <id>', description).argParser((text) => {
    if (!/^\d{1,9}$/.test(text.trim())) throw new InvalidArgumentError('Give a whole number, such as 0.');
    return Number(text);
  });
}

/** Gives milliseconds since 1970. A time without an offset is UTC, as in a permissions document. */
export function atOption(): Option {
  return new Option('--at <time>', 'judge at this time instead of now (ISO 8601, UTC by default)').argParser(instant);
}

/** What `audit` and `who-can` share. */
export interface SourceFlags {
  domain?: number;
  at?: number;
  superseded?: string[];
}

export function withSourceFlags(command: Command): Command {
  const domain = domainOption('the DDS domain (default: ROS_DOMAIN_ID, or else 0 if the keystore leaves no doubt)');
  // ROS 2 takes an empty variable for one that is not set.
  if (process.env.ROS_DOMAIN_ID) domain.env('ROS_DOMAIN_ID');
  return command
    .addOption(domain)
    .addOption(atOption())
    .option('--superseded <file>', 'older signed permissions that someone may have kept (repeatable)', repeated);
}

/** Adds progress on standard error, about once a second, for a run that takes that long. */
export function sourceOptions({ domain, at, superseded }: SourceFlags): SourceOptions {
  let next = performance.now() + 1000;
  const onProgress = (done: number, total: number): void => {
    if (performance.now() < next) return;
    next = performance.now() + 1000;
    console.error(`interlock: read ${done} of ${total} enclaves`);
  };
  return { domain, at, superseded, onProgress };
}
