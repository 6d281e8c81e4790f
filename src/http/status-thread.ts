// The status server's thread. It posts its address once, and then takes snapshots until it is sent null.
import { once } from 'node:events';
import { type AddressInfo, createServer, isIP } from 'node:net';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { type Count, countsChannel } from './counts.js';
import { BACKLOG, FairServer } from './fair-server.js';
import { metricsOf } from './metrics.js';
import { LatestSnapshot, type Snapshot } from './snapshot.js';
import { hasToken, statusRoutes } from './status-routes.js';

const DEFAULT_PORT = 9466;
const CPU_SHARE = 1 / 3;

export interface StatusThreadData {
  host: string;
  port?: number;
  log: string;
  token: string;
  first: Snapshot;
}

const commandThread = parentPort as MessagePort;
const { host, port, log, token, first } = workerData as StatusThreadData;

const latest = new LatestSnapshot(first);
const metrics = metricsOf(() => latest.status());
const refused = (cause: string) =>
  metrics.add([{ counter: 'http_refused', labels: { server: 'status', cause }, count: 1 }]);
const answer = statusRoutes({ host, log, token, latest, metrics, refused });
const http: FairServer = new FairServer({
  cpuShare: CPU_SHARE,
  serve(request, response, connection) {
    // Strangers can then neither close the operator's connections nor use up their turns.
    http.assign(connection, hasToken(request.headers, token) ? 'operator' : undefined);
    answer(request, response);
  },
  shed: refused,
});
const tcp = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => http.accept(socket));

const listen = (port: number) => once(tcp.listen({ host, port, backlog: BACKLOG }), 'listening');
await listen(port ?? DEFAULT_PORT).catch((error) => (port === undefined ? listen(0) : Promise.reject(error)));
tcp.on('error', () => refused('accept_failed'));

const otherThreads = countsChannel(log);
otherThreads.onmessage = (message) => metrics.add((message as { data: Count[] }).data);

commandThread.on('message', (snapshot: Snapshot | null) => {
  if (snapshot) {
    latest.update(snapshot);
    metrics.add(snapshot.counts);
    metrics.statusChanged();
    return;
  }
  for (const part of [tcp, http, otherThreads, commandThread]) part.close();
});
commandThread.postMessage(`http://${isIP(host) === 6 ? `[${host}]` : host}:${(tcp.address() as AddressInfo).port}`);
