const INSTANT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i;

export const TIME_HINT = 'Write it as 2030-01-31 or 2030-01-31T12:00:00Z';

/** Milliseconds since 1970, for an ISO 8601 date or time. Without an offset it is UTC. */
export function parseInstant(text: string): number | undefined {
  const [, day, time = '00:00', zone = 'Z'] = INSTANT.exec(text.trim()) ?? [];
  const instant = Date.parse(`${day}T${time}${zone.toUpperCase()}`);
  if (Number.isNaN(instant)) return undefined;
  // `Date` takes 30 February for a day in March.
  const dayExists = new Date(`${day}`).toISOString().startsWith(`${day}`);
  return dayExists ? instant : undefined;
}
