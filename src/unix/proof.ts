// The proof of builtin.unix_permissions. It blocks on files and on the user database, so it runs in a thread.
import { lstatSync, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Finding, Subject, Validation } from '../core/boundary/provider.js';
import type { DeploymentPaths } from '../core/domain.js';
import { messageOf } from '../core/errors.js';
import { partiesOf } from '../core/manifest/parties.js';
import { canGain, opens, READ, SEARCH, WRITE } from '../os/access.js';
import { accountOf, allAccounts } from '../os/accounts.js';
import { Tag } from '../os/acl.js';
import { type Inode, resolvePath, unlessGone } from '../os/files.js';
import { pathsOverlap } from '../os/paths.js';
import { EVERYONE, type Principal, principalOf, privilegeOf, runningProcesses } from '../os/principals.js';
import { findBubblewrap } from '../os/sandbox/bubblewrap.js';
import { describeInode, type Place, placeAt, wayIn } from './places.js';

const ASSUMPTIONS = [
  'Root, and whoever can become root, can always reach the target.',
  'No proposer gains another user or group through sudo rules, setuid programs or a service that acts for it.',
  'Nobody holds a descriptor from a time when access was wider, or reaches the target by another mount or device node.',
  "The runtime sees the adapter's file tree, and every account and process of the machine.",
  'No proposer can change the code that the runtime and the adapter run.',
  'The other users who can read a signing key, or write the deployment folder, are trusted.',
];

type Flag = 'valid' | 'exclusive' | 'proposerBlocked' | 'adapterAuthorized';

export function provePermissions(subject: Subject, paths: DeploymentPaths): Validation {
  const proof = new Proof(subject, paths);
  try {
    proof.run();
  } catch (error) {
    const fix = "The target must exist on a local file system, and the runtime's user must be able to look at it.";
    proof.fail(['valid'], 'unreadable', proof.path, `Cannot judge ${proof.path}: ${messageOf(error)}.`, fix);
  }
  const { result } = proof;
  return result.valid ? result : { ...result, exclusive: false, proposerBlocked: false, adapterAuthorized: false };
}

class Proof {
  readonly result: Validation;
  readonly path: string;
  private readonly processes = runningProcesses();

  constructor(
    private readonly subject: Subject,
    private readonly paths: DeploymentPaths,
  ) {
    const flags = { valid: true, exclusive: true, proposerBlocked: true, adapterAuthorized: true };
    this.result = { ...flags, writers: [], findings: [], assumptions: [...ASSUMPTIONS] };
    this.path = resolve(paths.dir, subject.boundary.target.resource);
  }

  run(): void {
    const { boundary, configuration } = this.subject;
    const adapter = this.user(boundary.adapter.identity, `adapter ${boundary.adapter.id}`);
    const trusted = ((configuration.trusted ?? []) as string[]).map((user) => this.user(`${user}`, 'trusted user'));
    const proposers = this.proposers();
    const target = placeAt(this.path);

    this.checkKind(target.target);
    if (adapter) this.checkAdapter(adapter, target);
    this.checkWriters(target, [adapter, ...trusted], proposers);
    this.checkSeparation(adapter, proposers);
    this.checkDeployment(proposers);
  }

  fail(flags: Flag[], code: string, file: string, message: string, fix: string, subject?: string): void {
    const finding: Finding = { code, blocking: true, file, line: null, message, fix, ...(subject && { subject }) };
    for (const flag of flags) this.result[flag] = false;
    this.result.findings.push(finding);
  }

  private user(name: string | undefined, role: string): Principal | undefined {
    const account = name === undefined ? undefined : accountOf(name);
    if (account) return principalOf(account, this.processes);
    const message = name ? `The ${role} is "${name}", who is no user of this machine.` : `The ${role} has no user.`;
    const fix = "Create the user, or name the right one: a proposer's is the `user` of its isolation entry.";
    this.fail(['valid'], 'unknown-user', this.paths.manifest, message, fix, name);
    return undefined;
  }

  /** Every proposer of the manifest, whichever actions it has, unless it runs elsewhere and has no account here. */
  private proposers(): Principal[] {
    const { manifest, boundary } = this.subject;
    const here = manifest.isolation[boundary.adapter.isolation]?.compute;
    const found = partiesOf(manifest).flatMap(({ id, proposer, isolation: { compute, user } }) => {
      const local = compute === here || proposer.via === 'unix' || (user !== undefined && accountOf(user));
      if (local) return this.user(user, `proposer ${id}`) ?? [];
      this.result.assumptions.push(`Proposer ${id} runs on ${compute}, and cannot run code on this machine.`);
      return [];
    });
    return [...new Map(found.map((each) => [each.uid, each])).values()];
  }

  private checkKind({ path, stats }: Inode): void {
    const { manifest, boundary } = this.subject;
    const sandboxed = boundary.target.kind === 'unix_process';
    if (sandboxed !== stats.isDirectory()) {
      const message = `${path} is ${sandboxed ? 'not ' : ''}a folder.`;
      const fix = 'A unix_process target is a folder; a unix_path target is a socket, a device or a file.';
      this.fail(['valid'], 'wrong-kind', path, message, fix);
    }
    if (!sandboxed) return;
    const others = manifest.execution_boundaries.filter(
      ({ id, target }) => id !== boundary.id && /^unix_/.test(target.kind),
    );
    for (const other of [this.paths.dir, ...others.map(({ target }) => resolve(this.paths.dir, target.resource))]) {
      const real = unlessGone(() => realpathSync(other)) ?? other;
      if (!pathsOverlap(path, other) && !pathsOverlap(path, real)) continue;
      const message = `${path} overlaps ${other}, which a proposer's sandboxed program could then change.`;
      this.fail(['proposerBlocked'], 'target-overlap', path, message, 'Move the two apart.');
    }
  }

  private checkAdapter({ name, login }: Principal, place: Place): void {
    const { path, stats } = place.target;
    if (!opens(place, login, stats.isDirectory() ? SEARCH : WRITE)) {
      const message = `The adapter's user ${name} cannot ${stats.isDirectory() ? 'enter' : 'write'} ${this.path}.`;
      const fix = `Give it to ${name}, and let ${name} search each folder on the way.`;
      this.fail(['adapterAuthorized'], 'adapter-denied', path, message, fix, name);
    }
    if (stats.isDirectory() && !findBubblewrap()) {
      const fix = 'Install the package bubblewrap.';
      this.fail(['adapterAuthorized'], 'no-sandbox', path, 'bwrap is not installed, so nothing can run.', fix);
    }
  }

  private checkWriters(place: Place, allowed: (Principal | undefined)[], proposers: Principal[]): void {
    // Every account, and every user id without an account that owns a file here, is in an ACL or runs a process.
    const named = [...place.steps, ...place.searched, ...place.inodes].flatMap(({ stats, acl }) => [
      stats.uid,
      ...acl.filter(({ tag }) => tag === Tag.user).map(({ id }) => id),
    ]);
    const uids = new Set([...named, ...this.processes.map(({ uid }) => uid)]);
    const accounts = allAccounts();
    for (const { uid } of accounts) uids.delete(uid);
    const others = wayIn(place, EVERYONE)
      ? [EVERYONE]
      : [...accounts, ...uids].map((user) => principalOf(user, this.processes));

    for (const who of [...proposers, ...allowed, ...others]) {
      if (!who || this.result.writers.includes(who.name)) continue;
      const way = wayIn(place, who);
      if (!way) continue;
      this.result.writers.push(who.name);
      if (who.uid === 0) continue;
      const message = `${who.name} ${way.how} ${describeInode(way.inode)}.`;
      if (proposers.includes(who)) {
        const fix = 'Take that access away: by owner, mode, group or ACL.';
        this.fail(['exclusive', 'proposerBlocked'], 'proposer-can-write', way.inode.path, message, fix, who.name);
      } else if (!allowed.some((each) => each?.uid === who.uid)) {
        const fix = "Take that access away, or list the user under `trusted` in the protection's configuration.";
        this.fail(['exclusive'], 'other-writer', way.inode.path, message, fix, who.name);
      }
    }
  }

  private checkSeparation(adapter: Principal | undefined, proposers: Principal[]): void {
    for (const who of proposers) {
      const reason = privilegeOf(who, this.processes) ?? this.sharedUser(who, adapter);
      if (!reason) continue;
      const message = `The proposer's user ${who.name} ${reason}, so permissions cannot block it.`;
      const fix = 'Run the proposer as an unprivileged user of its own.';
      this.fail(['exclusive', 'proposerBlocked'], 'proposer-privileged', this.paths.manifest, message, fix, who.name);
    }
  }

  private sharedUser({ uid }: Principal, adapter: Principal | undefined): string | undefined {
    if (uid === adapter?.uid) return "is the adapter's user too";
    const { manifest } = this.subject;
    const runtime = manifest.isolation[manifest.runtime.isolation ?? '']?.user;
    return runtime && uid === accountOf(runtime)?.uid ? "is the runtime's user too" : undefined;
  }

  /** A proposer who can sign, or choose what is trusted, or erase the ledger, has no need to write the target. */
  private checkDeployment(proposers: Principal[]): void {
    const home = resolvePath(this.paths.dir);
    const present = this.paths.guarded.filter((path) => unlessGone(() => lstatSync(path)));
    const parts = present.map(placeAt);
    const entries = parts.flatMap(({ inodes }) => inodes);
    const linked = entries.filter(({ stats }) => stats.isSymbolicLink()).map(({ path }) => placeAt(path));
    const keys = entries.filter(({ path }) => path.endsWith('.key')).map(({ path }) => resolvePath(path).target);
    // A proposer is meant to write its socket, and the runtime checks who does.
    const places = [{ ...home, inodes: [home.target], unlisted: [] }, ...parts, ...linked].map((place) => ({
      ...place,
      inodes: place.inodes.filter(({ stats }) => !stats.isSocket()),
    }));

    for (const who of proposers.filter(({ uid }) => uid !== 0)) {
      const way = places.map((place) => wayIn(place, who)).find(Boolean);
      if (way) {
        const message = `${who.name} ${way.how} ${describeInode(way.inode)}, and so can change what the deployment trusts.`;
        const fix = 'Let only root, the runtime and the adapters write the deployment folder.';
        this.fail(['proposerBlocked'], 'deployment-exposed', way.inode.path, message, fix, who.name);
      }
      for (const key of keys) {
        if (!who.idSets.some((ids) => canGain(key, ids, READ))) continue;
        const message = `${who.name} can read the signing key ${describeInode(key)}.`;
        const fix = 'Give it mode 0600 and the user who signs with it, then rotate it.';
        this.fail(['proposerBlocked'], 'key-exposed', key.path, message, fix, who.name);
      }
    }
  }
}
