import assert from 'node:assert/strict';
import fc from 'fast-check';
import koffi from 'koffi';
import { globMatches, globProblem } from '../../../dist/sros2/documents/glob.js';

const strings = (units, maxLength) => fc.string({ unit: fc.constantFrom(...units), maxLength });

describe('globs', () => {
  it("match as the C library's fnmatch does, which Fast DDS calls", () => {
    const fnmatch = koffi.load('libc.so.6').func('int fnmatch(const char *, const char *, int)');
    const NOESCAPE = 2;
    const pattern = strings([...'ab*?[[]]!^-\\/:.', '[:alpha:]', '[a-c]'], 7);
    let matched = 0;
    const property = fc.property(pattern, fc.array(strings('ab[]!^-\\/:', 3), { minLength: 8 }), (text, names) => {
      for (const name of globProblem(text) ? [] : [...names, text]) {
        const expected = fnmatch(text, name, NOESCAPE) === 0;
        matched += Number(expected);
        assert.equal(globMatches(text, name, 'glibc'), expected, `${text} on ${name}`);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 10_000 });
    assert.ok(matched > 1000);
  });

  it("keep Cyclone DDS's own reading of brackets", () => {
    const cases = [
      ['[a]', ']', true],
      ['[^x]', 'a', false],
      ['[^x]', 'x', true],
      ['[a-]', 'a', false],
      ['[a', '[a', false],
      ['[!]', 'a]', true],
      ['[A]-z]', 'c]', true],
    ];
    for (const [pattern, name, expected] of cases)
      assert.equal(globMatches(pattern, name, 'cyclonedds'), expected, pattern);
  });

  it('finish on a pattern that takes a backtracking matcher exponential time', () => {
    for (const dialect of ['posix', 'glibc', 'cyclonedds'])
      assert.equal(globMatches(`${'*a'.repeat(200)}*b`, 'a'.repeat(255), dialect), false);
  });

  it('are refused when too long, too intricate or dependent on the locale', () => {
    for (const pattern of ['*'.repeat(513), '?'.repeat(33), '[[=a=]]', '[[.a.]]', '[[:nope:]]'])
      assert.ok(globProblem(pattern), pattern);
  });
});
