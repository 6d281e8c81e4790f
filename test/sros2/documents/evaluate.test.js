import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { applyGrant } from '../../../dist/sros2/documents/evaluate.js';
import { MODELS } from '../../../dist/sros2/documents/models.js';
import { grantWords, isLoose, subjectMatch, subjectWords } from '../../../dist/sros2/documents/subject.js';
import { can, parseGovernance, parsePermissions } from '../../../dist/sros2/index.js';

const at = Date.UTC(2027, 0, 2);

describe('the evaluator, against what real DDS implementations did', () => {
  const cases = readFileSync(new URL('cases.jsonl', import.meta.url), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const answerTo = (each) =>
    can(
      parsePermissions(each.permissions, 'p'),
      { ...each, operation: 'publish', at },
      parseGovernance(each.governance, 'g'),
    );

  it('allows every delivery, under the model of the reader that took it', () => {
    const deliveries = cases.flatMap((each) =>
      Object.entries(each.delivery ?? {}).flatMap(([pair, result]) =>
        result === 'delivered' ? [[each, pair.split('->')[1]]] : [],
      ),
    );
    assert.ok(deliveries.length > 50);
    for (const [each, reader] of deliveries) assert.ok(answerTo(each).models[reader], `${each.name} on ${reader}`);
  });

  it('allows every writer that was created and has no delivery result', () => {
    for (const each of cases.filter(
      ({ delivery, cyclonedds, fastdds }) => !delivery && [cyclonedds, fastdds].includes('allowed'),
    )) {
      assert.ok(answerTo(each).allowed, each.name);
    }
  });

  it('refuses at least 85% of what both refused', () => {
    const refused = cases.filter(({ cyclonedds, fastdds }) => cyclonedds !== 'allowed' && fastdds !== 'allowed');
    assert.ok(refused.filter((each) => !answerTo(each).allowed).length >= 0.85 * refused.length);
  });
});

describe('the evaluator, on differences read from the sources', () => {
  const block = (topic, more = '') => `<publish><topics><topic>${topic}</topic></topics>${more}</publish>`;
  const rule = (kind, body, domains = '<id>0</id>') =>
    `<${kind}_rule><domains>${domains}</domains>${body}</${kind}_rule>`;
  const partitions = (...names) =>
    `<partitions>${names.map((name) => `<partition>${name}</partition>`).join('')}</partitions>`;
  const [ALLOW, DENY] = [rule('allow', block('*')), '<default>DENY</default>'];
  const document = (body, until = '2030-01-01T00:00:00', from = '2020-01-01T00:00:00') =>
    parsePermissions(
      `<dds><permissions><grant name="g"><subject_name>CN=/a</subject_name><validity><not_before>${from}</not_before><not_after>${until}</not_after></validity>\n${body}</grant></permissions></dds>`,
      'p.xml',
    );
  const ask = (permissions, more) =>
    can(permissions, { operation: 'publish', topic: 'rt/t', subject: 'CN=/a', domain: 0, at, ...more });

  for (const [name, body, allowing, more] of [
    [
      'a deny with an empty partition list',
      rule('deny', block('rt/t', '<partitions/>')) + ALLOW + DENY,
      'spec cyclonedds fastdds',
    ],
    ['a rule after the default', DENY + ALLOW, 'spec cyclonedds'],
    ['element names in another case', ALLOW.replaceAll('allow_rule', 'Allow_Rule') + DENY, 'cyclonedds'],
    ['a second default', `${DENY}<default>ALLOW</default>`, 'cyclonedds'],
    ['an octal domain', rule('allow', block('*'), '<id>010</id>') + DENY, 'cyclonedds', { domain: 8 }],
    ['max before min', rule('allow', block('*'), '<id_range><max>5</max><min>3</min></id_range>') + DENY, 'fastdds'],
    [
      'a range with only min',
      rule('allow', block('*'), '<id_range><min>3</min></id_range>') + DENY,
      'spec',
      { domain: 4 },
    ],
    [
      'a deny padded with a no-break space',
      rule('deny', block('\u00a0rt/t')) + ALLOW + DENY,
      'spec cyclonedds fastdds',
    ],
    ['a deny behind an escaped space', rule('deny', block('&#32;<![CDATA[rt/t]]>')) + ALLOW + DENY, 'fastdds'],
    ['a deny behind an escaped tab', rule('deny', block('&#9;<!-- -->rt/t')) + ALLOW + DENY, 'fastdds'],
    [
      'a deny without partitions',
      rule('deny', block('rt/t')) + rule('allow', block('*', partitions('*'))) + DENY,
      'cyclonedds',
      { partitions: 'any' },
    ],
    [
      'a partition that ** matches',
      rule('allow', block('*', partitions('??'))) + DENY,
      'spec cyclonedds fastdds',
      { partitions: 'any' },
    ],
    ['a partition that no reader is in', rule('allow', block('*', partitions('A*'))) + DENY, '', { partitions: 'any' }],
  ]) {
    it(`reads ${name}`, () => {
      const { models } = ask(document(body), more);
      assert.equal(
        Object.keys(models)
          .filter((model) => models[model])
          .join(' '),
        allowing,
      );
    });
  }

  it('allows for the time zone of a Fast DDS reader', () => {
    assert.deepEqual(ask(document(ALLOW + DENY, '2027-01-01T20:00:00Z')).models, {
      spec: false,
      cyclonedds: false,
      fastdds: true,
    });
    assert.equal(ask(document(ALLOW + DENY, '2027-01-01T09:00:00Z')).allowed, false);
  });

  it('knows that Cyclone DDS escapes a subject outside ASCII, and that Fast DDS does not', () => {
    const [plain, escaped] = ['CN=/néx', 'CN=/n\\C3\\A9x'];
    for (const subject of [plain, escaped]) {
      const matches = (granted) => MODELS.map((model) => subjectMatch(granted, subject, model)).join(' ');
      assert.equal(matches(plain), 'yes no yes');
      assert.equal(matches(escaped), 'yes yes no');
    }
    assert.deepEqual(subjectWords(plain), subjectWords(escaped));
  });

  it('knows that Cyclone DDS takes a start that it cannot read as long past', () => {
    const from = (start) => ask(document(ALLOW + DENY, '2200-01-01T00:00:00', start)).models;
    const odd = ['2099-01-01T00:00:00+13:00', '2099-01-01', '2099-02-30T00:00:00', '2099-01-01T24:00:00'];
    for (const start of [...odd, '2300-01-01T00:00:00']) {
      assert.deepEqual(from(start), { spec: false, cyclonedds: true, fastdds: false }, start);
    }
    assert.deepEqual(from('2099-01-01T00:00:00.5+12:00'), { spec: false, cyclonedds: false, fastdds: false });
  });

  it('gives the deciding rule and its line', () => {
    const { verdicts } = ask(
      document(`${rule('deny', block('rt/other'))}\n${rule('deny', block('rt/?'))}\n${ALLOW}${DENY}`),
    );
    assert.deepEqual(verdicts.fastdds, { allowed: false, reason: 'a deny rule lists rt/?', file: 'p.xml', line: 3 });
  });

  it('finds a partition set whenever trying them all does', () => {
    const pattern = fc.string({ unit: fc.constantFrom('*', '?', 'A', '[*]', '[!*]'), maxLength: 3 });
    const rules = fc.array(
      fc.tuple(fc.constantFrom('allow', 'deny'), fc.array(pattern, { minLength: 1, maxLength: 2 })),
      { maxLength: 4 },
    );
    const meeting = ['', '*', '**', '***', '****', '*****'];
    const sets = meeting.flatMap((one) => [[one], ...[...meeting, 'A'].map((other) => [one, other])]);
    const property = fc.property(rules, fc.constantFrom('ALLOW', 'DENY'), (list, fallback) => {
      const body = list.map(([kind, names]) => rule(kind, block('*', partitions(...names)))).join('');
      const { readings } = document(`${body}<default>${fallback}</default>`);
      for (const model of MODELS) {
        const allows = (partitions) =>
          applyGrant(readings[model.name][0], { operation: 'publish', topic: 't', domain: 0, partitions }, model)
            .allowed;
        assert.equal(allows('any'), sets.some(allows));
      }
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  for (const [granted, subject, expected] of [
    ['CN=/planner', 'CN=/planner', 'yes yes yes'],
    ['CN="/planner"', 'CN=/planner', 'no no maybe'],
    ['"CN"=/plan\\ner', 'CN=/planner', 'no no maybe'],
    ['CN=/planner,remark', 'CN=/planner', 'no yes maybe'],
    ['O=Acme, CN=/planner', 'CN=/planner', 'no maybe no'],
    ['O=Acme, CN=/planner', 'CN=/planner,O=Acme', 'yes maybe maybe'],
    ['CN = / planner / gate', 'CN=/planner', 'no maybe no'],
    ['O="Acme, Inc",CN=/planner', 'CN=/planner,O=Acme\\, Inc', 'no no maybe'],
    ['O=Acme,O=Acme', 'CN=/planner,O=Acme', 'no no maybe'],
    ['OU=', 'CN=/planner', 'no no maybe'],
    ['CN=/a,DC=b,DC=c', 'CN=/a,DC=b,DC=c', 'yes no maybe'],
    ['CN="/planner2"', 'CN=/planner', 'no no no'],
    ['cn="/planner"', 'CN=/planner', 'no no no'],
  ]) {
    it(`knows which versions give the grant of ${granted} to ${subject}`, () =>
      assert.equal(MODELS.map((model) => subjectMatch(granted, subject, model)).join(' '), expected));
  }

  it("matches a grant only if it is loose or has all of the certificate's words, on which the index relies", () => {
    const unit = fc.constantFrom('/', 'a', 'AB', '|', '.', '=', '\\,', '\\"', '\\\\', 'é');
    const pair = fc.tuple(fc.constantFrom('CN', 'O'), fc.string({ unit, minLength: 1, maxLength: 3 }));
    const name = fc
      .array(pair, { minLength: 1, maxLength: 2 })
      .map((pairs) => pairs.map((each) => each.join('=')).join(','));
    const insertions = fc.array(fc.tuple(fc.nat(12), fc.constantFrom('"', '\\', ' ', ',', '/', 'O=', ',O=a')), {
      maxLength: 3,
    });
    const insert = (text, [at, more]) => text.slice(0, at) + more + text.slice(at);
    let matches = 0;
    const property = fc.property(name, fc.option(name, { freq: 2 }), insertions, (subject, other, edits) => {
      const granted = edits.reduce(insert, other ?? subject);
      // Certificates with an empty piece between commas are refused when they are read.
      if (subject.split(',').includes('') || MODELS.every((model) => subjectMatch(granted, subject, model) === 'no'))
        return true;
      matches++;
      return isLoose(granted) || subjectWords(subject).every((word) => grantWords(granted).includes(word));
    });
    fc.assert(property, { seed: 1, numRuns: 20_000 });
    assert.ok(matches > 2000);
  });
});
