import assert from 'node:assert/strict';
import fc from 'fast-check';
import { measureJson } from '../../dist/http/proposals/json-measure.js';

const UNLIMITED = { depth: Infinity, parts: Infinity };

describe('measuring JSON before it is parsed', () => {
  function measureParsed(root) {
    const layouts = new Set();
    let containers = 0;
    const depthOf = (value) => {
      if (typeof value !== 'object' || value === null) return 0;
      containers++;
      const keys = Array.isArray(value) ? [] : Object.keys(value);
      for (const at of keys.keys()) layouts.add(JSON.stringify(keys.slice(0, at + 1)));
      return 1 + Math.max(0, ...Object.values(value).map(depthOf));
    };
    const depth = depthOf(root);
    return { depth, parts: containers + layouts.size };
  }

  it('agrees with the parsed value, whatever the strings hold and however it is spaced', () => {
    const values = fc.jsonValue({ stringUnit: fc.constantFrom(...'"\\{}[]:é ') });
    const property = fc.property(values, fc.nat(2), (value, indent) => {
      const json = Buffer.from(JSON.stringify(value, null, indent));
      assert.deepEqual(measureJson(json, UNLIMITED), measureParsed(value));
    });
    fc.assert(property, { seed: 20, numRuns: 500 });
  });

  it('stops just past a limit', () => {
    assert.equal(measureJson(Buffer.from('['.repeat(1000)), { ...UNLIMITED, depth: 32 }).depth, 33);
    assert.equal(measureJson(Buffer.from('{},'.repeat(1000)), { ...UNLIMITED, parts: 10 }).parts, 11);
  });
});
