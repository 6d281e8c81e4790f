import assert from 'node:assert/strict';
import { brief } from '../../dist/cli/describe-value.js';
import { printable, printableJson } from '../../dist/core/printable.js';

const UNSEEN = ['\x1b', '\x9b', '\u202e', '\xa0', '\u2028', '\u3164', '\u{e0041}'];

describe("a planner's text on a terminal", () => {
  it('shows controls, invisible characters and false spaces, and keeps other text', () => {
    for (const character of UNSEEN) assert.match(printable(character), /^\\u\{[0-9a-f]+\}$/);
    assert.equal(printable('é 日本\n'), 'é 日本\n');
  });

  it('is as plain in JSON, with the same value', () => {
    const json = printableJson(JSON.stringify(UNSEEN, null, 2));
    assert.match(json, /^[ -~\n]+$/);
    assert.deepEqual(JSON.parse(json), UNSEEN);
  });

  it('cannot add a line to the story of a decision', () => {
    assert.equal(brief({ env: { 'A\nreceipt enacted': 'x', B: 'y' } }), 'env."A\\nreceipt enacted"="x" env.B="y"');
  });
});
