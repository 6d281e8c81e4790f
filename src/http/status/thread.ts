// The status server's thread. It posts its address once, and then takes snapshots until it is sent null.
import { type AddressInfo, isIP, type Server } from 'node:net';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { type CounterIncrement, countsChannel } from '../counts.js';
import { FairServer } from '../server/fair-server.js';
import { listenTcp } from '../server/tcp.js';
import { metricsOf } from './metrics.js';
import { hasToken, statusRoutes } from './routes.js';
import { LatestSnapshot, type Snapshot } from './snapshot.js';

const DEFAULT_PORT = 9466;
const ANY_PORT = 0;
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
const refused = (cause: string): void =>
  metrics.add([{ counter: 'http_refused', labels: { server: 'status', cause }, count: 1 }]);
const answer = statusRoutes({ host, log, token, latest, metrics, refused });
const http: FairServer = new FairServer({
  cpuShare: CPU_SHARE,
  serve(request, response, connection) {
    // Other clients can then neither close the operator's connections nor use up their turns.
    http.assign(connection, hasToken(request.headers, token) ? 'operator' : undefined);
    answer(request, response);
  },
  shed: refused,
});

const listen = (port: number): Promise<Server> => listenTcp(host, port, (socket) => http.accept(socket));
const tcp = port === undefined ? await listen(DEFAULT_PORT).catch(() => listen(ANY_PORT)) : await listen(port);
tcp.on('error', () => refused('accept_failed'));

const otherThreads = countsChannel(log);
otherThreads.onmessage = (message) => metrics.add((message as { data: CounterIncrement[] }).data);

commandThread.on('message', (snapshot: Snapshot | null) => {
  if (snapshot) {
    latest.update(snapshot);
    metrics.add(snapshot.counts);
    metrics.statusChanged();
    return;
  }
  for (const part of [tcp, http, otherThreads, commandThread]) part.close();
});

const urlHost = isIP(host) === 6 ? `[${host}]` : host;
commandThread.postMessage(`http://${urlHost}:${(tcp.address() as AddressInfo).port}`);
