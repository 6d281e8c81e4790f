import type { DecisionSummary } from '../activity.js';
import { element, svg, timeOfDay } from './dom.js';
import type { History } from './history.js';
import { WINDOW_MS } from './numbers.js';
import type { CheckedReceipt } from './verify.js';

const MAX_PANELS = 6;
// In pixels: the left margin, and the heights of the row of marks, a panel, its title and the time axis.
const LEFT = 52;
const MARKS = 12;
const PANEL = 112;
const TITLE = 32;
const AXIS = 22;

interface Series {
  decisions: DecisionSummary[];
  receipts: CheckedReceipt[];
  now: number;
  x(at: number): number;
}

/** One action's last minute: a row of marks, and a panel for each number that matters. */
export function chartOf(action: string, history: History, width: number): HTMLElement {
  const { now } = history;
  const decisions = history.decisions.filter((each) => each.action === action);
  const receipts = history.receipts.filter((each) => each.action === action);
  const x = (at: number): number => Math.round(LEFT + Math.max(0, 1 - (now - at) / WINDOW_MS) * (width - LEFT - 8));
  const series = { decisions, receipts, now, x };
  const fields = fieldsOf(series);
  const panels = fields.slice(0, MAX_PANELS).map((field, index) => panel(field, series, MARKS + index * PANEL));
  const bottom = MARKS + panels.length * PANEL;
  const ticks = [60, 45, 30, 15, 0].map((age) =>
    label(age ? `−${age} s` : timeOfDay(now), x(now - age * 1000), bottom + 17, age ? 'middle' : 'end'),
  );
  const gaps = history.gaps.map(({ from, at }) =>
    svg('rect', { x: x(from), width: Math.max(0, x(at) - x(from)), height: bottom }, svg('title', {}, 'not read')),
  );
  const frame = { viewBox: `0 0 ${width} ${bottom + AXIS}`, role: 'img', 'aria-label': `${action} in the last minute` };
  const hidden = fields.length - panels.length;
  return element(
    'figure',
    '',
    element('h3', '', action, element('span', 'faint', hidden ? ` (${hidden} more fields are not drawn)` : '')),
    svg('svg', frame, ...panels.flat(), ...gaps, ...marks(series, bottom), ...ticks),
  );
}

/** The fields that were not zero throughout. Where there are too many, those that policy changed come first. */
function fieldsOf({ decisions, receipts }: Series): string[] {
  const entries = [...decisions, ...receipts].flatMap(({ numbers = {} }) => Object.entries(numbers));
  const moving = new Set(entries.filter(([, value]) => value !== 0).map(([field]) => field));
  const fields = [...new Set(entries.map(([field]) => field))].filter((field) => moving.has(field));
  if (fields.length <= MAX_PANELS) return fields;
  const changed = (field: string): boolean => {
    const enacted = new Set(receipts.map(({ numbers }) => numbers?.[field]));
    return decisions.some(({ verdict, numbers }) => verdict === 'replace' && !enacted.has(numbers[field]));
  };
  return [...new Set([...fields.filter(changed), ...fields])];
}

function panel(field: string, series: Series, top: number): SVGElement[] {
  const { decisions, receipts, now, x } = series;
  const values = [...decisions, ...receipts].flatMap(({ numbers }) => numbers?.[field] ?? []);
  // One absurd proposal must not flatten what was enacted: beyond this reach, a dot sits on the edge.
  const reach = 10 * Math.max(0, ...receipts.map(({ numbers }) => Math.abs(numbers?.[field] ?? 0))) || 1e300;
  const least = Math.min(0, ...values);
  const most = Math.max(0, ...values);
  const low = Math.max(least, -reach);
  const high = Math.min(most, reach);
  const y = (value: number): number => {
    const share = (Math.min(high, Math.max(low, value)) - low) / (high - low || 1);
    return Math.round(top + PANEL - share * (PANEL - TITLE));
  };
  const dots = (denied: boolean): string[] =>
    decisions
      .filter(({ verdict, numbers }) => (verdict === 'deny') === denied && Object.hasOwn(numbers, field))
      .map(({ at, numbers }) => `M${x(at)} ${y(numbers[field] as number)}h0`);

  const hasRoomForZero = Math.min(y(low) - y(0), y(0) - y(high)) > 12;
  const levels = [...new Set(hasRoomForZero ? [low, high, 0] : [low, high])];
  const beyond = (level: number): string => {
    if (level === high && most > high) return '≥';
    return level === low && least < low ? '≤' : '';
  };
  const last = (items: (DecisionSummary | CheckedReceipt)[]): string => short(items.at(-1)?.numbers?.[field]);
  return [
    svg('text', { x: LEFT, y: top + 23 }, field),
    label(`last proposed ${last(decisions)}, enacted ${last(receipts)}`, x(now), top + 23, 'end'),
    path(
      'axis',
      levels.map((level) => `M${LEFT} ${y(level)}H${x(now)}`),
    ),
    ...levels.map((level) => label(beyond(level) + short(level), LEFT - 6, y(level) + 4, 'end')),
    path('proposed dots', dots(false)),
    path('denied dots', dots(true)),
    path('enacted', enactedLine(field, series, y)),
  ];
}

/** A value holds until the next receipt. After one that proves nothing, the line breaks. */
function enactedLine(field: string, { receipts, now, x }: Series, y: (value: number) => number): string[] {
  const steps: string[] = [];
  let drawing = false;
  for (const { at, numbers, status, failure } of receipts) {
    if (status === 'refused' && !failure) continue;
    const value = numbers?.[field];
    if (drawing) steps.push(`H${x(at)}`);
    if (value !== undefined) steps.push(drawing ? `V${y(value)}` : `M${x(at)} ${y(value)}`);
    drawing = value !== undefined;
  }
  if (drawing) steps.push(`H${x(now)}`);
  return steps;
}

function marks({ decisions, receipts, now, x }: Series, bottom: number): SVGElement[] {
  const recent = receipts.filter(({ at }) => at > now - WINDOW_MS);
  const stops = recent.filter(({ stop }) => stop);
  const row = (kind: string, sign: string, items: (DecisionSummary | CheckedReceipt)[]): SVGElement[] =>
    [...new Map(items.map((item) => [Math.floor(item.at / 600), item])).values()].map(({ at, reason }) =>
      svg(
        'text',
        { class: kind, x: x(at), y: 11, 'text-anchor': 'middle' },
        sign,
        svg('title', {}, `${timeOfDay(at)} ${reason}`),
      ),
    );
  return [
    path(
      'stop rule',
      stops.map(({ at }) => `M${x(at)} ${MARKS}V${bottom}`),
    ),
    ...row(
      'denied',
      '✕',
      decisions.filter(({ verdict }) => verdict === 'deny'),
    ),
    ...row('enacted', '|', bottom === MARKS ? recent.filter(({ numbers, stop }) => numbers && !stop) : []),
    ...row('stop', '■', stops),
    ...row(
      'fault',
      '▲',
      recent.filter(({ numbers }) => !numbers),
    ),
  ];
}

function path(kind: string, steps: string[]): SVGElement {
  return svg('path', { class: kind, d: steps.join('') });
}

function label(text: string, x: number, y: number, anchor: string): SVGElement {
  return svg('text', { class: 'faint', x, y, 'text-anchor': anchor }, text);
}

function short(value?: number): string {
  if (value === undefined) return 'none';
  return Math.abs(value) < 1e5 ? `${Number(value.toPrecision(3))}` : value.toExponential(0);
}
