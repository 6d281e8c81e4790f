import { compilePolicy } from '../../dist/core/policy/compile.js';
import { LogReplay } from '../../dist/core/runtime/replay.js';

/** Replays a world's log under its live manifest, with an edit. */
export function replayOf(world, edit = () => {}) {
  const manifest = structuredClone(world.runtime.bundle.manifest);
  edit(manifest);
  const replay = new LogReplay(compilePolicy(manifest, [world.domain]).policy);
  const { first, last } = world.log.range();
  for (const line of world.log.lines(first, last)) replay.add(JSON.parse(line));
  return replay.comparison;
}
