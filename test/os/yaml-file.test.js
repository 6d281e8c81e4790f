import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { YamlFile } from '../../dist/os/yaml-file.js';
import { scratch } from '../support/process.js';

function read(text) {
  const file = join(scratch(), 'file.yaml');
  writeFileSync(file, text);
  return new YamlFile(file).value;
}

/** Twelve levels, each of which holds the one before nine times. */
const bomb = (first, wrap) =>
  Array.from({ length: 12 }, (_, n) => `a${n}: &a${n} ${n ? wrap(Array(9).fill(`*a${n - 1}`)) : first}`).join('\n');

describe('a YAML file', () => {
  it('ends a comment at any kind of line end', () => {
    for (const end of ['\n', '\r\n', '\r']) assert.deepEqual(read(`a: 1 # note${end}b: 2\n`), { a: 1, b: 2 });
  });

  it('may use aliases and merges', () => {
    assert.deepEqual(read('a: &a { x: 1 }\nb: { <<: *a, y: 2 }').b, { x: 1, y: 2 });
  });

  it('keeps every digit of a wide integer, as the text that JSON can carry', () => {
    const text = '[9007199254740991, 9007199254740993, -9223372036854775808, 0xFFFFFFFFFFFFFFFF, 0x10, +7, 1e3, 2.5]';
    const wide = ['9007199254740993', '-9223372036854775808', '18446744073709551615'];
    assert.deepEqual(read(text), [9007199254740991, ...wide, 16, 7, 1000, 2.5]);
    assert.deepEqual(read('a: &a { id: 9007199254740993 }\r\nb: { <<: *a }\r\n').b, { id: wide[0] });
  });

  it('gives a NaN as the text that JSON can carry', () => {
    assert.deepEqual(read('[.nan, .NaN, .NAN, .inf]'), ['NaN', 'NaN', 'NaN', Infinity]);
  });

  const REFUSED = {
    nothing: ['# only a comment\n', /file\.yaml: it is empty/],
    'deep nesting': [`${'['.repeat(100)}${']'.repeat(100)}`, /nests over 64 levels/],
    'nesting beyond the stack': [`${'['.repeat(20_000)}${']'.repeat(20_000)}`, /nests over 64 levels/],
    'a cycle': ['a: &a [*a]', /an alias holds itself/],
    'an alias bomb of empty lists': [bomb('[]', (items) => `[${items}]`), /alias/],
    'a bomb of merges': [bomb('{}', (items) => `{ <<: [${items}] }`), /alias/],
    'a long text, many times': [`a: &a ${'x'.repeat(100_000)}\nb: [${Array(1000).fill('*a')}]`, /alias/],
  };
  for (const [name, [text, message]] of Object.entries(REFUSED))
    it(`is refused when it holds ${name}`, () => assert.throws(() => read(text), message));
});
