import { InterlockError, messageOf } from '../../core/errors.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { digest } from '../../core/protocol/canonical.js';
import type { ProposalTransport } from '../../core/transports.js';
import { layout } from '../../deployment/files.js';
import { ProposalApi } from './api.js';

const DEFAULT_PORT = 8471;

/** `via: http`: a bearer token tells who proposes. Proposers that name the same address share one listener. */
export function httpProposalTransport(dir: string): ProposalTransport {
  const api = new ProposalApi({ via: 'http', log: layout.log(dir) });
  return {
    endpoint: (proposer, manifest, intake) => ({
      address: `http ${proposer}`,
      usage: manifest.proposers[proposer]?.options.host,
      settings: manifest.proposers[proposer]?.options,
      async open() {
        const fault = (text: string): InterlockError =>
          new InterlockError('refused', `${layout.manifest(dir)}: proposers.${proposer}.options: ${text}`);
        const { host, port, token } = optionsOf(manifest, proposer, fault);
        const address = `${host}:${port}`;
        return api.open({ proposer, address, credential: token }, intake).catch((error: unknown) => {
          throw fault(`cannot listen on ${address} (${messageOf(error)}). Choose another port.`);
        });
      },
    }),
  };
}

interface Options {
  host: string;
  port: number;
  /** The SHA-256 of the token, in hex. */
  token: string;
}

function optionsOf(manifest: Manifest, proposer: string, fault: (text: string) => Error): Options {
  const {
    host = '127.0.0.1',
    port = DEFAULT_PORT,
    token_sha256,
    ...rest
  } = manifest.proposers[proposer]?.options ?? {};
  const [unknown] = Object.keys(rest);
  if (unknown) throw fault(`"${unknown}" is not an option. Use token_sha256, host and port.`);
  if (typeof host !== 'string' || host === '') throw fault('host must be an address, such as 127.0.0.1.');
  if (typeof port !== 'number' || !Number.isInteger(port) || port < 1 || port > 65_535) {
    throw fault('port must be a number from 1 to 65535.');
  }
  const token = `${token_sha256}`.toLowerCase();
  if (!/^[0-9a-f]{64}$/.test(token) || token === digest('')) {
    throw fault('token_sha256 must be the SHA-256 of a token, in hex: printf %s "$TOKEN" | sha256sum');
  }
  for (const [id, { options }] of Object.entries(manifest.proposers)) {
    if (id !== proposer && `${options.token_sha256}`.toLowerCase() === token) {
      throw fault(`${id} has the same token, so the two cannot be told apart. Give each its own.`);
    }
  }
  return { host, port, token };
}
