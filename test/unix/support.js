import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { pathsOf } from '../../dist/deployment/files.js';
import { unixDomain } from '../../dist/unix/index.js';
import { scratch } from '../support/process.js';

export const IS_ROOT = process.getuid() === 0;
export const HAS_SANDBOX =
  spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', '--proc', '/proc', 'true']).status === 0;

/** Skips a suite or a test that needs to act as other users. */
export function needsRoot() {
  if (!IS_ROOT) this.skip();
}

/** A scratch folder that other users can enter. */
export function openScratch() {
  const dir = scratch();
  chmodSync(dir, 0o755);
  return dir;
}

/** Real accounts and groups, under names of this process's own. Call `remove` in `after`. */
export function accounts() {
  const undo = [];
  const id = (database, name) => execFileSync('getent', [database, name], { encoding: 'utf8' }).split(':');
  return {
    group(role) {
      const name = `il${process.pid}_${role}`;
      execFileSync('groupadd', ['--system', name]);
      undo.unshift(['groupdel', name]);
      return { name, gid: Number(id('group', name)[2]) };
    },
    user(role, groups = []) {
      const name = `il${process.pid}_${role}`;
      const supplementary = groups.map((group) => group.name).join(',');
      execFileSync('useradd', ['--system', '--no-log-init', '--user-group', '--groups', supplementary, name]);
      undo.unshift(['userdel', '--force', name]);
      const [, , uid, gid] = id('passwd', name).map(Number);
      return { name, uid, gid, groups: groups.map((group) => group.gid) };
    },
    remove() {
      for (const [command, ...args] of undo.splice(0)) spawnSync(command, args);
    },
  };
}

/** One HTTP request. `to` is `{ socketPath }` or `{ port }`; a body that is not text or bytes is sent as JSON. */
export function call(to, method, path, body, headers = {}) {
  const raw = typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  return new Promise((resolve, reject) => {
    request({ host: '127.0.0.1', agent: false, ...to, method, path, headers }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString();
      resolve({ status: response.statusCode, headers: response.headers, ...JSON.parse(text) });
    })
      .on('error', reject)
      .end(raw);
  });
}

/** Stands where the runtime would. It allows and enacts at once, unless the value says otherwise. */
export function recordingIntake() {
  const intake = {
    proposals: [],
    drops: [],
    propose(proposals) {
      for (const proposal of proposals) {
        const { proposer, action, value } = proposal;
        const decision_id = `d${intake.proposals.push(proposal)}`;
        const { verdict = 'allow', reason = 'policy: rule', hold, bulk = 0 } = value;
        proposal.end = (status) => proposal.onOutcome({ decision_id, status, reason, result: 'x'.repeat(bulk) });
        proposal.onDecision({ decision_id, proposer, action, verdict, reason, rule: '' });
        if (!hold) proposal.end(verdict === 'deny' ? 'denied' : 'enacted');
      }
    },
    cancel(proposer, id) {
      const proposal = intake.proposals[id.slice(1) - 1];
      if (proposal?.proposer === proposer) proposal.end('cancelled');
    },
    dropped: (proposer, cause) => intake.drops.push(`${proposer} ${cause}`),
  };
  return intake;
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** What the provider is asked about: one adapter and one proposer on one machine. */
export function subjectFor({ resource, adapter, proposer, kind = 'unix_path', configuration = {} }) {
  const boundary = {
    id: 'b',
    action_kinds: ['a'],
    adapter: { id: 'adapter', identity: adapter, isolation: 'adapter' },
    target: { kind, resource, options: {} },
  };
  const manifest = {
    runtime: {},
    isolation: { adapter: { compute: 'robot' }, agent: { compute: 'robot', user: proposer } },
    proposers: { agent: { isolation: 'agent' } },
    actions: { a: { schema: kind === 'unix_path' ? 'unix/Write' : 'unix/ExecutionRequest', limits: {} } },
    execution_boundaries: [boundary],
  };
  return { manifest, boundary, configuration };
}

/** The built-in enactor of a target, for an adapter that runs as this process's user unless another is given. */
export function enactorFor(dir, { kind, resource, options = {}, adapter = `${process.getuid()}` }) {
  const { boundary, manifest } = subjectFor({ kind, resource, adapter });
  boundary.target.options = options;
  return unixDomain(pathsOf(dir)).enactor(boundary, manifest);
}

/** Does synchronous work under another user's ids, so that the kernel judges it as theirs. */
export function actingAs({ uid, gid, groups = [] }, work) {
  const before = process.getgroups();
  process.setgroups(groups);
  process.setegid(gid);
  process.seteuid(uid);
  try {
    return work();
  } finally {
    process.seteuid(0);
    process.setegid(0);
    process.setgroups(before);
  }
}
