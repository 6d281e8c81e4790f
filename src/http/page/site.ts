import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { attempt } from '../../core/errors.js';
import { STYLE } from './style.js';

/** Core's digest comes from node:crypto, for which the browser gets a stand-in. */
const IMPORTS = JSON.stringify({
  imports: {
    '@noble/ed25519': './lib/ed25519.js',
    '@noble/hashes/': './lib/',
    'node:crypto': './js/http/page/browser/hash.js',
  },
});

export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `script-src 'self' 'sha256-${hash('sha256', IMPORTS, 'base64')}'`,
  "style-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Interlock</title>
<link rel="stylesheet" href="style.css">
<script type="importmap">${IMPORTS}</script>
<script type="module" src="js/http/page/browser/main.js"></script>
<header><h1>Interlock</h1><div id="link" role="status"><p>Connecting…</p></div></header>
<noscript>This page needs JavaScript. The same health is at /v1/boundaries.</noscript>
<main>
  <section><h2>Boundaries</h2><div id="boundaries"></div></section>
  <section id="lock">Values, denials and receipts need the link that the runtime printed when it started: this address,
  then <code>#</code> and the content of <code>state/page.token</code> in the deployment folder.</section>
  <section class="log">
    <h2>Proposed and enacted</h2>
    <p class="legend">
      <span class="proposed">● proposed</span> <span class="enacted">━ enacted, by a checked receipt</span>
      <span class="denied">✕ denied</span> <span class="stop">■ stop</span>
      <span class="fault">▲ not enacted, or failed its check</span>
    </p>
    <div id="charts"></div>
  </section>
  <div class="pair log">
    <section><h2>Recent denials</h2><div id="denials"></div></section>
    <section><h2>Receipts, checked in this browser</h2><div id="receipts"></div></section>
  </div>
</main>
<footer class="log">
  <div id="keys"></div>
  <p>The runtime serves this page, its code and every key on it, and it sends only a sample of the log. So these checks
  show a faulty adapter or an edited record, but cannot expose a runtime that lies, and they do not consult revocations.
  Compare the operator key with <code>interlock bundle inspect</code> on a machine that you trust, and check a whole log
  there with <code>interlock log verify</code>.</p>
</footer>
</html>
`;

/** The page and its parts. Scripts are this package's compiled modules and two installed libraries. */
export function siteFile(path: string): { type: string; body: string | Uint8Array } | undefined {
  if (path === '/') return { type: 'text/html; charset=utf-8', body: PAGE };
  if (path === '/style.css') return { type: 'text/css; charset=utf-8', body: STYLE };
  const file = scriptFile(path);
  // An asynchronous read would use the thread pool, which also syncs the runtime's log.
  const body = file && attempt(() => readFileSync(file));
  return body ? { type: 'text/javascript; charset=utf-8', body } : undefined;
}

function scriptFile(path: string): URL | undefined {
  const own = /^\/js\/((?:core|http\/page\/browser)(?:\/[a-z-]+)+\.js)$/.exec(path)?.[1];
  if (own) return new URL(`../../${own}`, import.meta.url);
  if (path === '/lib/ed25519.js') return new URL(import.meta.resolve('@noble/ed25519'));
  const hashes = /^\/lib\/((?:sha2|_md|_u64|utils)\.js)$/.exec(path)?.[1];
  return hashes ? new URL(hashes, import.meta.resolve('@noble/hashes/sha2.js')) : undefined;
}
