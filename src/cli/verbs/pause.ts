import { withDir } from '../options.js';
import { answer, type Define, describe } from '../verb.js';

const SUMMARY = 'stop every target, and deny every proposal until `interlock resume`';

export const define: Define = (command) =>
  withDir(describe(command, SUMMARY, 'interlock pause --dir robot')).action(
    async (options: { dir: string; json?: boolean }) => {
      const paused = await (await import('../../deployment/inbox/orders.js')).pause(options.dir);
      const text = () =>
        paused
          ? 'Paused. Nothing moves until `interlock resume`.'
          : `No runtime answers for ${options.dir}. The next one to run from there starts paused.`;
      answer(options, { paused }, text, paused);
    },
  );
