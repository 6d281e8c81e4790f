import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { closeSync, cpSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Deployment, PROPOSALS, smallManifest, TWIST } from '../support/deployment.js';
import { CLI, scratch, until } from '../support/process.js';

export const [TTL_MS, AFTER_MS, SKEW_MS] = [500, 500, 250];
/** What a deadline is allowed for the scheduler, and for delivery to the test's own subscriber. */
const SLACK_MS = 750;
export const FORBIDDEN = 9;

export function faultManifest() {
  const manifest = smallManifest();
  Object.assign(manifest.actions['base.velocity'], {
    ttl_ms: TTL_MS,
    safe_action: { after_ms: AFTER_MS, value: {} },
    rules: [
      { id: 'fast', when: 'action.linear.x > 1.0', verdict: 'deny' },
      { id: 'rest', verdict: 'allow' },
    ],
  });
  return manifest;
}

/** A party that also takes the orders in orders.js. */
export async function proposer(deployment, enclave = '/planner') {
  const party = await deployment.party(enclave);
  await party.learn(new URL('orders.js', import.meta.url).href);
  return party;
}

export function copyOf(deployment) {
  const dir = scratch();
  cpSync(deployment.dir, dir, { recursive: true, verbatimSymlinks: true });
  return new Deployment(dir, deployment.driver);
}

export const says = (child, pattern) =>
  until(() => pattern.test(child.output), pattern).catch(({ message }) =>
    assert.fail(`${message} in\n${child.output}`),
  );

export const residentMb = ({ pid }, field = 'VmRSS') =>
  Math.round(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);

/** A base that keeps its last command, as seen through what its own subscriber received. */
export class Base {
  constructor(party, topic = '/cmd_vel') {
    Object.assign(this, { party, topic });
  }

  get samples() {
    return this.party.received.filter(({ topic }) => topic === this.topic);
  }

  get last() {
    return this.party.received.findLast(({ topic }) => topic === this.topic);
  }

  get commands() {
    return this.samples.filter(({ message }) => message.linear.x !== 0);
  }

  /** Waits for a command that was proposed after this call. */
  moves(timeout = 60_000) {
    const since = Date.now();
    return until(() => this.last?.message.linear.y > since, `${this.topic} to move`, timeout);
  }

  /** Waits for a stop after `since`, and gives how long the last command before it stayed in effect. */
  async stops(since) {
    const isStop = ({ at, message }) => at >= since && message.linear.x === 0;
    const { at } = await until(() => this.samples.find(isStop), `${this.topic} to stop`);
    return at - this.commands.findLast((command) => command.at <= at).at;
  }

  async stopsOnTime(since) {
    const took = await this.stops(since);
    assert.ok(took <= AFTER_MS + SLACK_MS, `the last command stayed in effect for ${took} ms`);
    return took;
  }

  /** Nothing moves it for longer than the nodes take to notice each other. */
  async staysStopped(milliseconds = 1500) {
    await until(() => this.last.message.linear.x === 0 && Date.now() - this.last.at > milliseconds, 'rest');
  }
}

/** The nodes, a planner that never stops proposing, and a base. The adapter and the base may have a host of their own. */
export async function startRobot(
  deployment,
  { host = deployment, nodes = { runtime: deployment, adapter: host }, speeds = [0.1], everyMs = 20, qos } = {},
) {
  const starting = [
    nodes.runtime.startRuntime(),
    nodes.adapter.startAdapter(),
    proposer(deployment),
    host.party('/base'),
  ];
  const [runtime, adapter, planner, party] = await Promise.all(starting);
  await party.subscribe('/cmd_vel', TWIST, qos);
  await planner.drive(PROPOSALS, speeds, everyMs);
  const base = new Base(party);
  await base.moves();
  return { runtime, adapter, planner, base };
}

/** Exports and verifies the log with the command line, and gives its decisions and receipts. */
export function verifiedLog(deployment) {
  const file = join(scratch(), 'log.jsonl');
  const output = openSync(file, 'w');
  const run = spawnSync(process.execPath, [CLI, 'log', 'export', '--dir', deployment.dir], { stdio: [0, output] });
  closeSync(output);
  assert.equal(run.status, 0, `${run.stderr}`);
  const { status, stdout } = deployment.cli('log', 'verify', file);
  assert.equal(status, 0, stdout);
  return { decisions: deployment.records('decision'), receipts: deployment.records('receipt') };
}

/**
 * No command came twice, out of order or late. A planner that is paused between dating a command and publishing it
 * proposes it only at `plannerResumedAt`.
 */
export function checkCommands({ commands }, ttl = TTL_MS, plannerResumedAt = Infinity) {
  // A proposal may wait a lifetime and the skew for its decision, and its envelope a lifetime more.
  const oldest = 2 * ttl + SKEW_MS + SLACK_MS;
  let previous = 0;
  for (const { at, message } of commands) {
    const { x, y: proposedAt } = message.linear;
    assert.notEqual(x, FORBIDDEN);
    assert.ok(proposedAt > previous, `the command of ${proposedAt} came twice or out of order`);
    const sentAt = at >= plannerResumedAt ? Math.max(proposedAt, plannerResumedAt) : proposedAt;
    assert.ok(at - sentAt <= oldest, `a command ran ${at - sentAt} ms after it was proposed`);
    previous = proposedAt;
  }
}

/** Ends the run. Every command that the base got must be authorized in a log that verifies, with one receipt. */
export async function checkAccount(deployment, { planner, base }, { since = 0, plannerResumedAt } = {}) {
  await planner.rest(PROPOSALS);
  await base.staysStopped(AFTER_MS);
  checkCommands(base, TTL_MS, plannerResumedAt);
  const commands = base.commands.filter(({ message }) => message.linear.y >= since);
  const authorized = ({ decisions }) =>
    new Map(decisions.filter(({ envelope }) => envelope).map((record) => [record.proposed.linear.y, record]));
  // Receipts are logged in order, so the last command's is the last to catch up.
  const last = authorized({ decisions: deployment.records('decision') }).get(commands.at(-1).message.linear.y);
  await until(
    () => deployment.records('receipt').some(({ decision_id }) => decision_id === last.decision_id),
    'receipts',
  );

  const log = verifiedLog(deployment);
  const [decisions, statuses] = [authorized(log), new Map()];
  // A second adapter process refuses what was meant for the first.
  const own = log.receipts.filter(({ reason }) => reason !== 'SESSION_MISMATCH');
  for (const { decision_id: id, status } of own) statuses.set(id, [...(statuses.get(id) ?? []), status]);
  for (const { message } of commands) {
    const decision = decisions.get(message.linear.y);
    assert.deepEqual(decision?.proposed, message, 'the base got a command that no decision authorized');
    // Both, where the receipt was sent but the ledger failed to keep it.
    assert.match(`${decision.decision_id}: ${statuses.get(decision.decision_id)}`, /: (enacted|(enacted,)?unknown)$/);
  }
  return { ...log, commands: commands.length };
}

/** Gives each test of a suite a deployment, and shows what its processes said when it fails. */
export function deployments() {
  const all = [];
  afterEach(async function () {
    const processes = all.flatMap((deployment) => deployment.processes);
    if (this.currentTest.state === 'failed')
      for (const { output } of processes.slice(-8)) console.log(output.slice(-2500));
    await Promise.all(all.splice(0).map((deployment) => deployment.stop()));
  });
  const keep = (deployment) => all[all.push(deployment) - 1];
  return {
    keep,
    create: async (manifest = faultManifest(), options) =>
      keep(await Deployment.create(manifest, { driver: process.env.FAULT_DRIVER, ...options })),
  };
}
