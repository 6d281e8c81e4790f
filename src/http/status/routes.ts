import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import { digest } from '../../core/protocol/canonical.js';
import { LogQueries, type LogQuery } from '../page/log-queries.js';
import { CONTENT_SECURITY_POLICY, siteFile } from '../page/site.js';
import type { Metrics } from './metrics.js';
import type { LatestSnapshot } from './snapshot.js';

const NEED_TOKEN = ['/v1/activity', '/v1/bundle'];

interface Reply {
  status?: number;
  type: string;
  body: string | Uint8Array;
}

interface StatusSources {
  /** The address that the server listens on. */
  host: string;
  log: string;
  token: string;
  latest: LatestSnapshot;
  metrics: Metrics;
  refused(cause: string): void;
}

const json = (value: unknown, status = 200): Reply => ({
  status,
  type: 'application/json',
  body: JSON.stringify(value),
});

type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

export function statusRoutes({ host, log, token, latest, metrics, refused }: StatusSources): Handler {
  const logQueries = new LogQueries(log);
  const refuse = (status: number, cause: string, error: string): Reply => {
    refused(cause);
    return json({ error }, status);
  };
  const read = async (query: LogQuery): Promise<Reply> => {
    const body = await logQueries.run(query);
    return body ? { type: 'application/json', body } : refuse(503, 'busy', 'too many requests are waiting');
  };
  const routes: Record<string, (query: URLSearchParams) => Reply | Promise<Reply>> = {
    '/v1/boundaries': () => json(latest.status()),
    '/v1/activity': (query) => {
      const after = query.get('after') ?? '0';
      if (!/^\d{1,15}$/.test(after)) return refuse(400, 'malformed', 'after is a record number');
      return read({ after: Number(after) });
    },
    '/v1/bundle': (query) => {
      const bundle = query.get('digest') ?? '';
      if (!/^[0-9a-f]{64}$/.test(bundle)) return refuse(400, 'malformed', 'digest is a policy digest');
      return read({ bundle });
    },
    '/v1/operators': () => json(latest.operators),
    '/metrics': async () => ({ type: metrics.contentType, body: await metrics.text() }),
  };

  const answer = async ({ method, url = '', headers }: IncomingMessage): Promise<Reply> => {
    if (!answersTo(host, headers.host)) return refuse(421, 'unknown_host', 'unknown host');
    if (method !== 'GET' && method !== 'HEAD') return refuse(405, 'read_only', 'this server is read-only');
    const [path = '', query] = url.split('?');
    if (NEED_TOKEN.includes(path) && !hasToken(headers, token)) {
      return refuse(403, 'unauthorized', 'this needs the token in state/page.token');
    }
    const route = Object.hasOwn(routes, path) ? routes[path] : undefined;
    return route?.(new URLSearchParams(query)) ?? siteFile(path) ?? refuse(404, 'no_such_route', 'not found');
  };

  return async (request, response) => {
    const { status = 200, type, body } = await answer(request).catch(() => json({ error: 'internal error' }, 500));
    response.writeHead(status, {
      'content-type': type,
      'content-length': Buffer.byteLength(body),
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
      'content-security-policy': CONTENT_SECURITY_POLICY,
      'cross-origin-resource-policy': 'same-origin',
    });
    response.end(body);
  };
}

export function hasToken({ authorization = '' }: IncomingHttpHeaders, token: string): boolean {
  return digest(authorization) === digest(`Bearer ${token}`);
}

/** A web page could otherwise read a loopback server through a DNS name of its own. */
function answersTo(listensOn: string, hostHeader = ''): boolean {
  const name = hostHeader
    .toLowerCase()
    .replace(/:\d+$/, '')
    .replace(/^\[|\]$/g, '');
  const isLoopback = /^(127\.|::1$|localhost$)/.test(listensOn);
  return !isLoopback || name === 'localhost' || isIP(name) !== 0;
}
