import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { readBundle } from '../../../dist/deployment/bundles/read.js';
import { Deployment, smallManifest } from '../../support/deployment.js';
import { scratch } from '../../support/process.js';

const ORDER = `uint8 WALK=1
uint8 CUT_POWER=9
int64 NO_ID=-9223372036854775807
float32 TOP_SPEED=0.123456789
string HOME="dock" # where it charges
uint8 kind
int64 id
uint64 serial
float32 speed
float32[3] place
string goal
`;
const ID = 1700000000123456789n;
const SERIAL = 18446744073709551615n;

describe('numbers and constants in a manifest and its test cases', () => {
  const saved = process.env.INTERLOCK_INTERFACE_PATH;
  let deployment;

  before(async () => {
    const interfaces = scratch();
    mkdirSync(join(interfaces, 'pup_msgs/msg'), { recursive: true });
    writeFileSync(join(interfaces, 'pup_msgs/msg/Order.msg'), ORDER);
    process.env.INTERLOCK_INTERFACE_PATH = interfaces;
    const manifest = smallManifest();
    const unset = { id: ID, serial: SERIAL, place: [NaN, NaN, 0] };
    Object.assign(manifest.actions['base.velocity'], {
      schema: 'pup_msgs/msg/Order',
      allow_nan: ['place'],
      safe_action: { after_ms: 1000, value: unset },
      rules: [
        { id: 'power', when: 'action.kind == action.CUT_POWER', verdict: 'deny' },
        { id: 'anonymous', when: 'action.id == action.NO_ID', verdict: 'deny' },
        { id: 'banned', when: `action.id == ${ID + 1n}`, verdict: 'deny' },
        { id: 'top', when: 'action.speed == action.TOP_SPEED', verdict: 'deny' },
        { id: 'fast', when: 'action.speed >= 0.7', verdict: 'deny' },
        { id: 'home', when: 'action.goal == action.HOME', verdict: 'replace', value: unset },
        { id: 'rest', verdict: 'allow' },
      ],
    });
    manifest.execution_boundaries[0].target.schema = 'pup_msgs/msg/Order';
    deployment = await Deployment.create(manifest);
  });
  after(() => {
    if (saved === undefined) delete process.env.INTERLOCK_INTERFACE_PATH;
    else process.env.INTERLOCK_INTERFACE_PATH = saved;
  });

  function policyTest(...cases) {
    const named = cases.map(([value, expect], index) => ({ name: `case ${index}`, value, expect }));
    const defaults = { proposer: 'planner', action: 'base.velocity' };
    writeFileSync(join(deployment.dir, 'policy.test.yaml'), stringify({ defaults, cases: named }));
    return deployment.cli('policy', 'test');
  }

  it('are signed exactly', () => {
    assert.match(
      readFileSync(join(deployment.dir, 'manifest.yaml'), 'utf8'),
      /id: 1700000000123456789\n[\s\S]*- \.nan\n/,
    );
    const { safe_action, rules } = readBundle(deployment.dir).manifest.actions['base.velocity'];
    for (const { id, serial, place } of [safe_action.value, rules[5].value]) {
      assert.deepEqual([id, serial, place], [`${ID}`, `${SERIAL}`, ['NaN', 'NaN', 0]]);
    }
  });

  it('pass `policy test`', () => {
    const { status, stdout, stderr } = policyTest(
      [{ kind: 9 }, { verdict: 'deny', rule: 'power' }],
      [{ id: -9223372036854775807n }, { verdict: 'deny', rule: 'anonymous' }],
      [{ id: ID + 1n }, { verdict: 'deny', rule: 'banned' }],
      [{ id: ID }, { verdict: 'allow', value: { id: ID } }],
      [{ speed: 0.123456789 }, { verdict: 'deny', rule: 'top' }],
      [{ speed: 0.7 }, { verdict: 'deny', rule: 'fast' }],
      [{ speed: ID }, { verdict: 'deny', rule: 'fast' }],
      [{ speed: NaN }, { verdict: 'deny', reason: 'schema: non_finite' }],
      [{ place: [NaN, 1, 2] }, { verdict: 'allow', value: { place: [NaN, 1, 2] } }],
      [{ goal: 'dock' }, { verdict: 'replace', value: { serial: SERIAL, place: [NaN, NaN, 0] } }],
    );
    assert.equal(status, 0, stdout + stderr);
  });

  it('fail `policy test` when the last digit, or a NaN, is not the expected one', () => {
    assert.equal(policyTest([{ id: ID }, { verdict: 'allow', value: { id: ID - 1n } }]).status, 1);
    assert.equal(policyTest([{ place: [NaN, 1, 2] }, { verdict: 'allow', value: { place: [0, 1, 2] } }]).status, 1);
  });
});
