import assert from 'node:assert/strict';
import Sqlite from 'better-sqlite3';
import { canonical, digest, seal } from '../../dist/core/index.js';
import { layout } from '../../dist/deployment/files.js';
import { loadSigner, readTrust } from '../../dist/deployment/keys/trust.js';
import { CHROMIUM, launch } from '../support/browser.js';
import { Deployment, PROPOSALS, smallManifest, TWIST, twist } from '../support/deployment.js';
import { until } from '../support/process.js';
import { crowd, GET_METRICS } from './clients.js';

const MARKUP = '<img src=x onerror=alert(1)> & <b>bold</b>';

describe('the status page, in Chromium', () => {
  let robot, running, browser, page;
  const [errors, requests] = [[], []];
  const shows = (selector, pattern) =>
    until(async () => pattern.test(await page.textContent(selector)), `${selector} to show ${pattern}`).catch(
      async (error) => assert.fail(`${error.message}\n${await page.innerText('body')}\n${errors}`),
    );
  const newest = (type) =>
    robot.records(type).findLast(({ decision_id, verdict }) => decision_id && verdict !== 'deny');

  /** Edits one record in the log's file, and loads the page while it stays so. */
  async function withEdited(record, changes, check) {
    const log = new Sqlite(layout.log(robot.dir));
    const write = (value) =>
      log.prepare('UPDATE log SET line = ? WHERE seq = ?').run(JSON.stringify(value), record.seq);
    write({ ...record, ...changes });
    try {
      await page.reload();
      await check();
    } finally {
      write(record);
      log.close();
    }
  }

  before(async function () {
    if (!CHROMIUM) this.skip();
    const manifest = smallManifest();
    manifest.execution_boundaries[0].protection.configuration.waivers[0].reason = MARKUP;
    manifest.actions['base.velocity'].rules.unshift({
      id: 'no-reverse',
      when: 'action.linear.x < 0.0',
      verdict: 'deny',
    });
    robot = await Deployment.create(manifest);
    [running, browser] = await Promise.all([robot.startRobot(), launch()]);
    page = await browser.newPage();
    page.on('pageerror', (error) => errors.push(error.message)).on('request', (each) => requests.push(each.url()));
    page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
    await page.goto(await until(() => /status at (\S+)/.exec(running.runtime.output)?.[1]));
  });
  after(() => Promise.all([browser?.close(), robot?.stop()]));

  it("shows health, the operator's key, and a waiver's text as text", async () => {
    await shows('#boundaries', /^healthybase · ros2_topic:\/cmd_vel through base_adapter · builtin.sros2/);
    assert.equal(await page.textContent('.waiver'), `Waived shared-user for /planner: ${MARKUP}`);
    assert.equal(await page.locator('img, .waiver b').count(), 0);
    assert.equal(await page.textContent('#keys b'), robot.cli('bundle', 'inspect', '--json').json.kid);
  });

  it('draws the proposed value above the enacted one, then the denial and the stop', async () => {
    await running.drive(2);
    await shows('#charts', /linear\.xlast proposed 2, enacted 0\.5/);
    assert.doesNotMatch(await page.textContent('#charts'), /linear\.y|angular/);
    const top = (selector) => page.$eval(selector, (path) => path.getBBox().y);
    assert.ok((await top('path.proposed')) < (await top('path.enacted')));

    await running.drive(-1);
    await shows('#denials', /plannerbase\.velocitypolicy: \w+ \(rule no-reverse\)/);
    await shows('#charts', /last proposed -1, enacted 0/);
    await running.drive(undefined);
    for (const mark of ['text.denied', 'text.stop']) assert.ok(await page.locator(mark).count(), mark);
    await shows('#receipts', /^Checked [1-9]\d* of \d+ seen; 0 failed\..*STOP_\w+✓ signature, digests/);
  });

  it('asked nobody but the runtime, and broke no rule of its policy', () => {
    assert.deepEqual(errors, []);
    assert.ok(requests.includes(`${robot.url}/lib/ed25519.js`));
    assert.deepEqual(
      requests.filter((url) => !url.startsWith(`${robot.url}/`)),
      [],
    );
  });

  it('shows only health to a visitor without the token', async () => {
    const visitor = await browser.newPage();
    await visitor.goto(robot.url);
    await visitor.waitForSelector('#lock');
    assert.match(await visitor.innerText('main'), /^Boundaries\s+\w*healthy.*state\/page\.token[^\n]*$/s);
    assert.equal(await visitor.textContent('#charts'), '');
    await visitor.close();
  });

  it('loads beside 3,000 idle connections and forty clients that pipeline', async () => {
    const to = { port: Number(new URL(robot.url).port) };
    const crowds = [await crowd(to, 3000, { returns: false }), await crowd(to, 40, { request: GET_METRICS })];
    try {
      await page.reload();
      await shows('#link', /^Live/);
      await shows('#receipts', /^Checked [1-9]/);
    } finally {
      await Promise.all(crowds.map((child) => child.stop()));
    }
  });

  it('still checks receipts from before a new bundle', async () => {
    await robot.swap(() => {});
    await page.reload();
    await shows('#link', /bundle version 2/);
    await shows('#receipts', /^Checked [1-9]\d* of \d+ seen; 0 failed/);
  });

  it('fails a receipt whose text was edited', async () => {
    await robot.healthy();
    await running.planner.publish(PROPOSALS, TWIST, twist(0.25));
    await until(() => newest('decision').proposed.linear.x === 0.25, 'the decision');
    await until(() => newest('receipt').decision_id === newest('decision').decision_id, 'its receipt');
    const receipt = newest('receipt');
    await withEdited(receipt, { body: receipt.body.replace('"serial":', '"serial":1') }, async () => {
      await shows('#receipts', /; 1 failed\..*failed: the receipt's signature is wrong/);
      await shows('#link', /Receipts that failed their check: 1/);
      assert.equal(await page.locator('text.fault').count(), 1);
    });
  });

  it('fails a well-signed receipt for other values', async () => {
    const receipt = newest('receipt');
    const other = { ...JSON.parse(receipt.body), parameters_digest: digest(canonical(twist(9))) };
    const signed = seal('receipt', other, loadSigner(robot.dir, readTrust(robot.dir), 'adapter'));
    await withEdited(receipt, signed, () => shows('#receipts', /failed: what was enacted is not what was authorized/));
  });

  it("fails a receipt under the runtime's key", async () => {
    const [receipt, signer] = [newest('receipt'), loadSigner(robot.dir, readTrust(robot.dir), 'runtime')];
    const signed = seal('receipt', { ...JSON.parse(receipt.body), kid: signer.kid }, signer);
    await withEdited(receipt, signed, () => shows('#receipts', /failed: no adapter key is known/));
  });

  it('does not draw an edited decision as enacted', () =>
    withEdited(newest('decision'), { proposed: twist(0, 0.75) }, async () => {
      await shows('#receipts', /failed: the logged values are not the signed ones/);
      const line = page.locator('text:text-is("angular.z") ~ path.enacted').first();
      assert.equal(await line.evaluate((path) => path.getBBox().height), 0);
    }));

  it('gives the reason when the boundary turns unhealthy, and says when the runtime is gone', async () => {
    await running.adapter.stop();
    await shows('#boundaries', /^unhealthybase.*execution-boundary: \w+: \w/);
    await running.runtime.stop();
    await shows('#link', /^The runtime is unreachable.*may no longer be true/);
    assert.equal(await page.getAttribute('body', 'class'), 'unreachable');
  });
});
