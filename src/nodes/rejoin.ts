import type { Report } from '../os/reporter.js';
import { Lifetime, type RunningNode } from './node.js';

/** Seconds of silence that a session bears once it has heard the other end: just over the DDS lease. */
const HEARD_S = 12;
/** Seconds that a session waits to hear the other end at all. */
const UNHEARD_S = 20;

/** What one session of a node tells about the other end of its link. */
export interface Rejoin {
  /** Whether there was a session before this one. */
  again: boolean;
  heard(): void;
  eachSecond(): void;
  now(why: string): void;
}

/**
 * When a DDS lease runs out on one side only, Cyclone DDS never authenticates that pair again, and on Fast DDS a node
 * that restarts may never match a peer. A new participant cures both. So this starts a node anew, in the same process,
 * when the other end has long been silent.
 */
export async function withRejoins(
  report: Report,
  start: (rejoin: Rejoin) => Promise<RunningNode>,
  atEnd: () => unknown = () => {},
): Promise<RunningNode> {
  const life = new Lifetime(report);
  let session: RunningNode | undefined;
  let changing: Promise<void> | undefined;

  const begin = async (again: boolean): Promise<void> => {
    let left = UNHEARD_S;
    let leaving = false;
    const rejoin = (why: string) => {
      if (leaving || life.ending) return;
      leaving = true;
      report('rejoining', `${why}, so this node joins DDS anew`);
      changing = (session as RunningNode)
        .close()
        .then(() => (life.ending ? undefined : begin(true)))
        .catch(life.fail);
    };
    const eachSecond = () => {
      if (--left <= 0) rejoin('the runtime has long been silent');
    };
    session = await start({ again, heard: () => (left = HEARD_S), eachSecond, now: rejoin });
    session.stopped.then(() => leaving || void life.close(), life.fail);
  };

  life.atEnd(atEnd);
  life.atEnd(async () => {
    await changing;
    // Its failure is this node's, and is told once.
    await session?.close().catch(life.fail);
  });
  await life.start(() => begin(false));
  return { stopped: life.stopped, close: () => life.close() };
}
