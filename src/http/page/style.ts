export const STYLE = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --text: #1c2330; --faint: #5d6878; --line: #dde1e7;
  --good: #14753c; --bad: #c4262e; --warn: #a85b00; --blue: #1560d4; }
@media (prefers-color-scheme: dark) { :root { --page: #12161c; --card: #1b212b; --text: #e4e8ee; --faint: #9aa5b5;
  --line: #333c4a; --good: #52c882; --bad: #ff7b7f; --warn: #f0ad4e; --blue: #6aa9ff; } }
body { max-width: 1120px; margin: 0 auto; padding: 12px 16px; font: 14px/1.45 system-ui, sans-serif;
  color: var(--text); background: var(--page); overflow-wrap: anywhere; }
header { display: flex; flex-wrap: wrap; gap: 4px 16px; align-items: baseline; margin-bottom: 10px; }
h1, h2, h3, p, figure { margin: 0; }
h1 { font-size: 21px; } h2 { font-size: 15px; margin-bottom: 4px; } h3 { font-size: 14px; }
main, .pair, #charts { display: grid; gap: 10px; }
#boundaries { display: grid; gap: 6px; } .notes { padding-left: 12px; border-left: 2px solid var(--line); }
.pair, #charts { grid-template-columns: repeat(auto-fit, minmax(min(100%, 440px), 1fr)); }
section { min-width: 0; padding: 10px 14px; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
footer { margin-top: 10px; font-size: 12px; color: var(--faint); }
#lock, .locked .log { display: none; } .locked #lock { display: block; }
.unreachable main { opacity: .45; filter: grayscale(1); }
table { width: 100%; border-collapse: collapse; font-size: 13px; }
th { text-align: left; font-weight: 400; color: var(--faint); white-space: nowrap; }
td, th { padding: 3px 10px 3px 0; vertical-align: top; overflow-wrap: break-word; }
td { border-top: 1px solid var(--line); } td:first-child { white-space: nowrap; font-variant-numeric: tabular-nums; }
td p { overflow-wrap: anywhere; }
.badge { margin-right: 8px; padding: 1px 8px; border: 1px solid; border-radius: 10px; font-weight: 600; }
.detail { white-space: pre-wrap; } .faint, .proposed { color: var(--faint); }
.healthy, .verified { color: var(--good); } .enacted { color: var(--blue); } .stop { color: var(--text); }
.unhealthy, .denied, .failed, .alarm { color: var(--bad); } .unproven, .held, .waiver, .fault { color: var(--warn); }
.alarm, .failed { font-weight: 600; }
.legend { margin-bottom: 6px; font-size: 13px; } .legend span { margin-right: 12px; white-space: nowrap; }
svg { display: block; width: 100%; } text { font-size: 12px; fill: currentColor; }
path { fill: none; stroke: currentColor; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
path.dots { stroke-width: 5; opacity: .6; } path.axis { color: var(--line); stroke-width: 1; }
path.rule { stroke-width: 1; stroke-dasharray: 2 4; opacity: .5; } rect { fill: var(--line); }
`;
