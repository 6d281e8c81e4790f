import { randomInt } from 'node:crypto';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { printable } from '../../core/printable.js';
import { layout } from '../../deployment/files.js';
import type { DriverName } from '../../ros2/drivers/driver.js';
import type { Tally } from '../demo/demo.js';
import { driverOption } from '../options.js';
import { print } from '../output.js';
import { answer, describe } from '../verb.js';

export function define(command: Command): void {
  const summary = 'govern a planner on real DDS Security, on loopback, in a few seconds';
  describe(command, summary, 'interlock demo --dir /tmp/robot')
    .option(
      '--dir <dir>',
      'keep the deployment and its log in this new folder, or use the mobile-base deployment there',
    )
    .addOption(driverOption())
    .action(run);
}

async function run(options: { dir?: string; driver?: DriverName; json?: boolean }): Promise<void> {
  const { DemoProcesses } = await import('../demo/processes.js');
  const processes = new DemoProcesses();
  const dir = options.dir ?? mkdtempSync(join(tmpdir(), 'interlock-demo-'));
  const say = (line: string): void => {
    if (!options.json) print(printable(line));
  };
  try {
    if (!existsSync(layout.manifest(dir))) {
      const { initDeployment } = await import('../../nodes/deployment.js');
      // A domain of its own keeps it apart from other ROS 2 nodes on this machine.
      await initDeployment(dir, { singleUser: true, domain: randomInt(70, 100) });
    }
    const { Demo } = await import('../demo/demo.js');
    const tally = await new Demo(dir, options.driver, processes, say).run();
    const faithful = tally.enacted === tally.receipts_verified && tally.enacted === tally.target_received;
    const passed = faithful && tally.direct_publish === 'refused' && !tally.runtime_refused;
    answer(options, tally, () => describeTally(tally, options.dir), passed);
  } finally {
    await processes.stop();
    if (!options.dir) rmSync(dir, { recursive: true, force: true });
  }
}

function describeTally(tally: Tally, keptDir: string | undefined): string {
  const decisions = `Allowed ${tally.allowed}, clamped ${tally.replaced}, denied ${tally.denied}.`;
  const receipts = `Enacted ${tally.enacted}, stops included; receipts verified ${tally.receipts_verified}`;
  const hint = keptDir ? `\nSee each step with: interlock log show --dir ${keptDir}` : '';
  return `\n${decisions} ${receipts}; the base received ${tally.target_received}.${hint}`;
}
