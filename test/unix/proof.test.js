// Compares the proof with the kernel. For a longer run: INTERLOCK_LAYOUTS=20000 INTERLOCK_SEED=1 npx mocha --timeout 0 …
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { pathsOf } from '../../dist/deployment/files.js';
import { provePermissions } from '../../dist/unix/proof.js';
import { accounts, actingAs, needsRoot, openScratch, subjectFor } from './support.js';

const numRuns = Number(process.env.INTERLOCK_LAYOUTS ?? 250);
const seed = Number(process.env.INTERLOCK_SEED ?? 6);

/** Leans towards the usual, so that about as many layouts are safe as not. */
const mostly = (usual, any) => fc.oneof({ weight: 5, arbitrary: usual }, { weight: 1, arbitrary: any });
const bits = fc.integer({ min: 0, max: 7 });
const entry = (modes) =>
  fc.record({
    owner: mostly(fc.constantFrom('root', 'adapter'), fc.constantFrom('proposer', 'third')),
    group: fc.constantFrom('root', 'adapter', 'proposer', 'crew', 'staff'),
    mode: mostly(fc.constantFrom(...modes), fc.integer({ min: 0, max: 0o1777 })),
    acl: fc.oneof(
      fc.constant([]),
      fc.array(fc.tuple(fc.constantFrom('u:adapter', 'u:proposer', 'u:third', 'g:crew', 'g:staff'), bits), {
        maxLength: 3,
      }),
    ),
  });
const folder = entry([0o755, 0o755, 0o751, 0o750, 0o700, 0o1777]);
const layouts = fc.record({
  entries: fc.record({
    outer: folder,
    'outer/inner': folder,
    'outer/inner/target': entry([0o600, 0o640, 0o660, 0o666]),
    side: folder,
  }),
  linkOwner: fc.constantFrom('root', 'root', 'adapter', 'third'),
  naming: fc.constantFrom('direct', 'absolute link', 'relative link', 'folder link'),
  hardLink: mostly(fc.constant(false), fc.boolean()),
  type: fc.constantFrom('file', 'fifo'),
});

const succeeds = (attempt) => {
  try {
    attempt();
    return true;
  } catch (error) {
    if (error.code === 'ENXIO') return true; // A FIFO without a reader, after the permission check has passed.
    if (error.code === 'EACCES' || error.code === 'EPERM') return false;
    throw error;
  }
};
const writes = (path) =>
  succeeds(() => fs.closeSync(fs.openSync(path, fs.constants.O_WRONLY | fs.constants.O_NONBLOCK)));
const moves = (path) => succeeds(() => fs.renameSync(path, `${path}~`) ?? fs.renameSync(`${path}~`, path));

describe('the Unix proof against the kernel', () => {
  const made = accounts();
  let ids;
  before(function () {
    needsRoot.call(this);
    const [crew, staff] = [made.group('crew'), made.group('staff')];
    const [adapter, proposer, third] = [
      made.user('adapter', [staff]),
      made.user('proposer', [crew]),
      made.user('third', [crew, staff]),
    ];
    ids = { root: { uid: 0, gid: 0 }, stranger: { uid: 61_199, gid: 61_199 }, crew, staff, adapter, proposer, third };
  });
  after(() => made.remove());

  function build(base, { entries, linkOwner, naming, hardLink, type }) {
    const at = (name) => join(base, name);
    const target = at('outer/inner/target');
    for (const name of ['outer/inner', 'side']) fs.mkdirSync(at(name), { recursive: true });
    if (type === 'fifo') execFileSync('mkfifo', [target]);
    else fs.writeFileSync(target, '');
    if (hardLink) fs.linkSync(target, at('twin'));
    const link = { 'absolute link': target, 'relative link': '../outer/inner/target', 'folder link': '../outer' }[
      naming
    ];
    if (link) fs.symlinkSync(link, at('side/link'));
    if (link) fs.lchownSync(at('side/link'), ids[linkOwner].uid, 0);
    for (const [name, { owner, group, acl }] of Object.entries(entries)) {
      fs.chownSync(at(name), ids[owner].uid, ids[group].gid);
      const spec = acl.map(([who, granted]) => `${who[0]}:${ids[who.slice(2)].name}:${granted}`).join(',');
      if (spec) execFileSync('setfacl', ['-m', spec, at(name)]);
    }
    const names = Object.keys(entries);
    return {
      resource: link ? at(naming === 'folder link' ? 'side/link/inner/target' : 'side/link') : target,
      aliases: [target, ...(hardLink ? [at('twin')] : [])],
      route: names
        .filter((name) => link || name !== 'side')
        .concat(link ? 'side/link' : [])
        .map(at),
      all: names.map(at),
      reset: () => names.map((name) => fs.chmodSync(at(name), entries[name].mode)),
    };
  }

  /** Really tries it, with and without supplementary groups, after opening up whatever the user owns. */
  function kernelLets(user, { aliases, route, all, reset }) {
    return [user, { ...user, groups: [] }].some((who) => {
      reset();
      return actingAs(who, () => {
        for (const path of [...all, ...aliases]) succeeds(() => fs.chmodSync(path, fs.statSync(path).mode | 0o700));
        return aliases.some(writes) || route.some(moves);
      });
    });
  }

  it(`agrees on ${numRuns} generated layouts`, () => {
    const [root, dir] = [openScratch(), openScratch()];
    const seen = { exclusive: 0, open: 0, adapter: 0 };
    const agrees = (layout) => {
      const base = fs.mkdtempSync(join(root, 'layout'));
      fs.chmodSync(base, 0o755);
      const built = build(base, layout);
      built.reset();
      const { resource } = built;
      const answer = provePermissions(
        subjectFor({ resource, adapter: ids.adapter.name, proposer: ids.proposer.name }),
        pathsOf(dir),
      );
      // Where fs.protected_symlinks is on, it also stops the adapter at a stranger's link, which is unproven anyway.
      const adapter = actingAs(ids.adapter, () => writes(resource));
      const [proposer, third, stranger] = ['proposer', 'third', 'stranger'].map((who) => kernelLets(ids[who], built));
      fs.rmSync(base, { recursive: true });

      assert.equal(answer.valid, true);
      assert.equal(answer.proposerBlocked, !proposer, 'proposerBlocked');
      assert.equal(answer.exclusive, !(proposer || third || stranger), 'exclusive');
      assert.equal(answer.writers.includes(stranger ? 'everyone' : ids.third.name), stranger || third, 'writers');
      if (!(layout.entries.side.mode & 0o1000)) assert.equal(answer.adapterAuthorized, adapter, 'adapterAuthorized');
      seen[answer.exclusive ? 'exclusive' : 'open']++;
      seen.adapter += adapter;
    };
    fc.assert(fc.property(layouts, agrees), { seed, numRuns });
    if (process.env.INTERLOCK_LAYOUTS) console.log(seen);
    assert.ok(Math.min(...Object.values(seen)) > numRuns / 10);
  });
});
