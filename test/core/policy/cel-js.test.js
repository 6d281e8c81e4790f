// What src/core/policy assumes of cel-js beyond its manual. If an upgrade fails one of these, fix the file it names.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Environment } from '@marcbachmann/cel-js';
import { childrenOf, instrument, LOOPS } from '../../../dist/core/policy/instrument.js';
import { lazyList } from '../../../dist/core/policy/lazy-list.js';
import { ROOT } from '../../support/process.js';

const untyped = () => new Environment({ unlistedVariablesAreDyn: true });

describe('cel-js', () => {
  const { functions } = new Environment().getDefinitions();
  const namesOf = (list) => [...new Set(list.map(({ name }) => name))].sort();

  it('is pinned, so that users get the release that these tests ran on', () => {
    const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    assert.match(dependencies['@marcbachmann/cel-js'], /^\d+\.\d+\.\d+$/);
  });

  it('has no loop that instrument.ts does not meter', () => {
    const macros = functions.filter(({ params }) => params.some(({ type }) => type === 'ast'));
    assert.deepEqual(namesOf(macros), [...LOOPS, 'bind', 'has', 'or', 'orValue'].sort());
    // Those that take more, such as an index, would need their variables declared.
    const twoVariables = macros.filter(({ name, params }) => LOOPS.includes(name) && params.length !== 2);
    assert.deepEqual(
      twoVariables.map(({ signature }) => signature),
      ['list<dyn>.map(ast, ast, ast): list<dyn>'],
    );
  });

  it('has no function whose cost, or whose use of a NaN, instrument.ts has not considered', () => {
    const considered = `all at base64 bind bool bytes contains double duration dyn endsWith exists exists_one filter
      getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours getMilliseconds getMinutes getMonth
      getSeconds has hasValue hex indexOf int join json lastIndexOf lowerAscii map matches none of or orValue size
      split startsWith string substring timestamp trim type uint upperAscii value`;
    assert.deepEqual(namesOf(functions), considered.split(/\s+/).sort());
  });

  it('refuses optional chaining, which instrument.ts cannot write', () => {
    for (const text of ['a.?b', 'a[?0]']) assert.throws(() => untyped().parse(text));
  });

  it('gives a tree that instrument.ts can write out, and that is left as it was', () => {
    const text = '!a.b && -c[0] <= size([1u, r"x"]) || {"k": 2e0}.k in d ? e.f(null) : 3 % 2 != 1';
    const { ast } = untyped().parse(text);
    const nodesOf = (node) => [node, ...childrenOf(node).flatMap(nodesOf)];
    const operators = new Set(nodesOf(ast).map(({ op }) => op));
    assert.deepEqual([...operators].sort(), '!= !_ % && -_ . <= ?: [] call id in list map rcall value ||'.split(' '));
    for (const node of nodesOf(ast)) Object.freeze(node);
    assert.equal(
      instrument(ast, {}).replaceAll('_not_nan', ''),
      '((((!a.b) && (((-c[0])) <= (size([1u, r"x"])))) || (({"k": 2e0}.k) in (d))) ? e.f(null) : (((3 % 2)) != 1))',
    );
  });

  it('takes T in a signature for any type, and keeps that type, as checks.ts needs', () => {
    const environment = new Environment().registerFunction('same(T): T', (value) => value, { async: false });
    const types = ['same(1.0)', 'same("a")', 'same([1])'].map((text) => environment.check(text).type);
    assert.deepEqual(types, ['double', 'string', 'list<int>']);
  });

  it('reads a list from lazy-list.ts', () => {
    const data = lazyList(Uint8Array.of(4, 5), BigInt);
    assert.equal(untyped().evaluate('size(data) == 2 && data[1] == 5 && 4 in data', { data }), true);
  });
});
