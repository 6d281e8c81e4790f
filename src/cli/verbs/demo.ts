import { randomInt } from 'node:crypto';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { printable } from '../../core/printable.js';
import { layout } from '../../deployment/files.js';
import type { DriverName } from '../../ros2/drivers/driver.js';
import { driverOption } from '../options.js';
import { answer, type Define, describe } from '../verb.js';

export const define: Define = (command) =>
  describe(
    command,
    'govern a planner on real DDS Security, on loopback, in a few seconds',
    'interlock demo --dir /tmp/robot',
  )
    .option(
      '--dir <dir>',
      'keep the deployment and its log in this new folder, or use the mobile-base deployment there',
    )
    .addOption(driverOption())
    .action(async (options: { dir?: string; driver?: DriverName; json?: boolean }) => {
      const stage = new (await import('../demo/stage.js')).Stage();
      const dir = options.dir ?? mkdtempSync(join(tmpdir(), 'interlock-demo-'));
      try {
        if (!existsSync(layout.manifest(dir))) {
          // A domain of its own keeps it apart from other ROS 2 nodes on this machine.
          await (await import('../../nodes/deployment.js')).initDeployment(dir, {
            singleUser: true,
            domain: randomInt(70, 100),
          });
        }
        const say = (line: string) => options.json || console.log(printable(line));
        const tally = await new (await import('../demo/demo.js')).Demo(dir, options.driver, stage, say).run();
        const { allowed, replaced, denied, enacted, receipts_verified, target_received } = tally;
        const text = () =>
          `\nAllowed ${allowed}, clamped ${replaced}, denied ${denied}. Enacted ${enacted}, stops included; receipts verified ${receipts_verified}; the base received ${target_received}.` +
          (options.dir ? `\nSee each step with: interlock log show --dir ${dir}` : '');
        const faithful = enacted === receipts_verified && enacted === target_received;
        answer(options, tally, text, faithful && tally.direct_publish === 'refused' && !tally.runtime_refused);
      } finally {
        await stage.stop();
        if (!options.dir) rmSync(dir, { recursive: true, force: true });
      }
    });
