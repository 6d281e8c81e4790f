/** The environment of a Node process whose `Date.now` is off by `ms`. */
export function shiftedClock(ms, env = process.env) {
  const shift = `const { now } = Date; Date.now = () => now() + ${ms};`;
  return { ...env, NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(shift)}` };
}

export const YEAR_MS = 365 * 24 * 3_600_000;
