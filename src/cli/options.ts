import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseInstant, TIME_HINT } from '../deployment/time.js';

export function withDir(command: Command): Command {
  return command.option('--dir <dir>', 'the deployment folder', '.');
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function driverOption(description = 'by default rclnodejs where ROS 2 is sourced'): Option {
  return new Option('--driver <name>', description).choices(['rclnodejs', 'cyclonedds']);
}

/** The options of a verb that runs a node. `main` takes `--ros-args` off the line first. */
export function withNodeOptions(command: Command): Command {
  return withDir(command)
    .addOption(driverOption())
    .addHelpText('after', '\nROS 2 arguments may follow --ros-args. They must agree with the signed manifest.');
}

export function withHttpOptions(command: Command): Command {
  return command
    .option('--http-host <address>', 'where to serve the read-only status', '127.0.0.1')
    .option('--http-port <n>', '9466 by default, or any free port if that is taken; 0 for any', wholeNumber);
}

/** The arguments to Node that run `interlock` with these words, and with the Node options that this process has. */
export function interlockArgs(words: string[]): string[] {
  return [...process.execArgv, process.argv[1] as string, ...words];
}

/** Splits a command line at `--ros-args`. */
export function splitRosArgs(argv = process.argv): { own: string[]; rosArgs: string[] } {
  const at = argv.indexOf('--ros-args');
  return at < 0 ? { own: argv, rosArgs: [] } : { own: argv.slice(0, at), rosArgs: argv.slice(at) };
}

export function instant(text: string): number {
  const time = parseInstant(text);
  if (time === undefined) throw new InvalidArgumentError(`${TIME_HINT}.`);
  return time;
}
