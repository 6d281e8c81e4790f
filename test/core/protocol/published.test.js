import assert from 'node:assert/strict';
import crypto from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { getPublicKeyAsync, signAsync, verifyAsync } from '@noble/ed25519';
import { Ajv } from 'ajv';
import { parse } from 'yaml';
import { canonical } from '../../../dist/core/protocol/canonical.js';
import { REFUSALS } from '../../../dist/core/protocol/reasons.js';
import { addKey } from '../../../dist/deployment/keys/trust.js';
import { FILES, FOLDER } from '../../../scripts/protocol.js';
import { contentOf, Station } from '../../support/core.js';
import { ROOT, scratch } from '../../support/process.js';

const read = (name) => readFileSync(join(FOLDER, name), 'utf8');
const vectors = (name) =>
  read(`vectors/${name}.jsonl`)
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
const schema = (name) => new Ajv({ allowUnionTypes: true }).compile(JSON.parse(read(`${name}.schema.json`)));
const sha256 = (text) => crypto.createHash('sha256').update(text).digest('hex');
const bytes = (text) => Buffer.from(text, 'base64');
const inputOf = (purpose, body) => Buffer.from(`interlock/${purpose}/v1\n${body}`);
const setup = JSON.parse(read('vectors/setup.json'));
const steps = vectors('authorizations').flatMap(({ name, steps }) => steps.map((step) => ({ name, ...step })));

/** A real adapter whose random session is the vectors'. */
async function freshAdapter() {
  const { randomUUID } = crypto;
  crypto.randomUUID = () => setup.session;
  syncBuiltinESMExports();
  return new Station(setup.adapter).start(setup.bundle).finally(() => {
    crypto.randomUUID = randomUUID;
    syncBuiltinESMExports();
  });
}

describe('protocol/', () => {
  it('is what scripts/protocol.js writes today', () => {
    for (const [name, text] of Object.entries(FILES))
      assert.ok(read(name) === text, `${name}: run node scripts/protocol.js`);
  });

  it('has schemas that take each signed document, each template and a trust file, and no unknown key', () => {
    const dir = scratch();
    addKey(dir, 'operator', 'operator');
    const yaml = (...path) => parse(readFileSync(join(...path), 'utf8'));
    const samples = [
      ...vectors('documents').map((document) => [document.schema, contentOf(document)]),
      ...readdirSync(join(ROOT, 'templates')).map((name) => [
        'manifest',
        yaml(ROOT, 'templates', name, 'manifest.yaml'),
      ]),
      ['trust', yaml(dir, 'trust.yaml')],
    ];
    for (const [name, value] of samples) {
      const validate = schema(name);
      assert.ok(validate(value), `${name}: ${JSON.stringify(validate.errors)}`);
      assert.ok(!validate({ ...value, extra: 1 }), name);
    }
  });

  it('has canonical forms that the program agrees with', () => {
    for (const vector of vectors('canonical')) {
      assert.deepEqual(
        [canonical(JSON.parse(vector.input)), sha256(vector.canonical)],
        [vector.canonical, vector.digest],
      );
    }
  });

  it('has keys and signatures that a second Ed25519 library agrees with', async () => {
    for (const { seed, public_key, kid } of setup.keys) {
      assert.deepEqual(Buffer.from(await getPublicKeyAsync(Buffer.from(seed, 'hex'))), bytes(public_key));
      assert.equal(kid, sha256(public_key).slice(0, 16));
    }
    for (const { purpose, key, body, signature } of vectors('documents')) {
      const seed = Buffer.from(setup.keys.find(({ name }) => name === key).seed, 'hex');
      assert.deepEqual(Buffer.from(await signAsync(inputOf(purpose, body), seed)), bytes(signature));
    }
    const beforeTheSignature = [null, 'MALFORMED', 'UNSUPPORTED_PROTOCOL_VERSION'];
    for (const { name, packet, expected } of steps.filter(({ expected }) => !beforeTheSignature.includes(expected))) {
      const { body, signature } = packet.envelope;
      const { public_key } = setup.keys.find(({ kid }) => kid === JSON.parse(body).kid);
      const holds =
        signature.length === 88 && (await verifyAsync(bytes(signature), inputOf('envelope', body), bytes(public_key)));
      assert.equal(holds, expected !== 'BAD_SIGNATURE', name);
    }
  });

  it('alters every field of the envelope, and reaches every refusal that a message can cause', () => {
    const names = steps.map(({ name }) => name);
    for (const field of JSON.parse(read('envelope.schema.json')).required)
      assert.ok(names.includes(`${field} altered`), field);
    const unreached = REFUSALS.filter((code) => !steps.some(({ expected }) => expected === code));
    assert.deepEqual(unreached, ['BYPASS_DETECTED', 'DUPLICATE_RUNTIME', 'VERIFIER_INTERNAL_ERROR']);
  });

  it('has the very receipt and status that an adapter signs', async () => {
    const station = await freshAdapter();
    station.give(steps[0].packet);
    station.adapter.tick();
    const published = vectors('documents').filter(({ key }) => key === setup.adapter);
    assert.deepEqual(
      station.sent,
      published.map(({ schema, body, signature }) => ({ kind: schema, body, signature })),
    );
  });

  it('has authorizations that the adapter answers as published, enacting only those it should', async () => {
    for (const { name, steps } of vectors('authorizations')) {
      const station = await freshAdapter();
      for (const { now, packet, expected } of steps) {
        station.clock.wall = now;
        assert.deepEqual([name, station.give(packet)], [name, expected ? [expected] : []]);
      }
      const authorized = steps.filter(({ expected }) => expected === 'AUTHORIZED');
      assert.deepEqual(
        station.target.values,
        authorized.map(({ packet }) => JSON.parse(packet.parameters)),
        name,
      );
    }
  });
});
