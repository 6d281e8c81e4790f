import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';

/** Starts an HTTPS server on loopback. `cluster` is its entry for a kubeconfig in `dir`. */
export async function serve(dir, handle) {
  const create =
    'req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert';
  execFileSync('openssl', create.split(' '), { cwd: dir, stdio: 'ignore' });
  const tls = { key: readFileSync(join(dir, 'key')), cert: readFileSync(join(dir, 'cert')) };
  const server = createServer(tls, handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { server, cluster: { server: `https://127.0.0.1:${server.address().port}`, 'certificate-authority': 'cert' } };
}
