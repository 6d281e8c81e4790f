import assert from 'node:assert/strict';
import fc from 'fast-check';
import { parseXml, textOf } from '../../../dist/sros2/documents/xml.js';

describe('XML', () => {
  it('keeps order, comments, CDATA and lines', () => {
    const root = parseXml(
      '<?xml version="1.0"?>\r\n<a k="&lt;">\r\n<c/>\r\n<b> x&#95;<!--&--><![CDATA[&amp;]]></b></a>',
      'f',
      10,
    );
    assert.deepEqual(
      [root.attributes, ...root.children.map(({ name, line }) => `${name}${line}`)],
      [{ k: '<' }, 'c12', 'b13'],
    );
    assert.deepEqual(
      root.children[1].parts.map(({ kind }) => kind),
      ['text', 'comment', 'cdata'],
    );
    assert.equal(textOf(root.children[1]), 'x_&amp;');
  });

  for (const [name, text, message] of [
    ['a DTD', '\n<!DOCTYPE a [<!ENTITY e SYSTEM "secret">]><a>&e;</a>', /^f:2: a DTD/],
    ['deep nesting', `${'<a>'.repeat(100_000)}${'</a>'.repeat(100_000)}`, /nested more than 32/],
    ['a huge file', `<a>${' '.repeat(9 << 20)}</a>`, /larger than 8 MB/],
    ['a NUL, at which C stops', '<a>x&#0;y</a>', /entity/],
    ['UTF-16', Buffer.from('<a/>', 'utf16le').toString(), /UTF-8/],
    ['a document hidden in an instruction', '<?p "?><a>evil</a><?q "?><a>good</a>', /instruction/],
    ['a second root', '<a/><a/>', /root/],
    ['a wrong closing tag', '<a>\n<b></a>', /^f:2: .*not well-formed/],
  ]) {
    it(`refuses ${name}`, () => assert.throws(() => parseXml(text, 'f'), { name: 'InterlockError', message }));
  }

  it('reads a document the same with or without a comment after it, or refuses it with a reason', () => {
    const noise = fc.constantFrom(
      ...Array(12).fill(''),
      ' ',
      '\n',
      '\t',
      'x y',
      '0x1',
      '"',
      '>',
      '<',
      '</a>',
      '<b>',
      '\u00a0',
    );
    const attributes = fc.constantFrom('', '', ' k="v"', '\nk=" " x:y="/"', ' k="1" k="2"', ' constructor="c"');
    const { element } = fc.letrec((tie) => ({
      element: fc
        .tuple(
          fc.constantFrom('a', 'b_c'),
          attributes,
          fc.array(fc.oneof({ maxDepth: 3 }, noise, tie('element')), { maxLength: 3 }),
        )
        .map(([name, given, inside]) => `<${name}${given}>${inside.join('')}</${name}>`),
    }));
    let accepted = 0;
    const property = fc.property(
      fc.tuple(fc.constantFrom('', '<?xml version="1.0"?>'), noise, element, noise),
      (pieces) => {
        const text = pieces.join('');
        let root;
        try {
          root = parseXml(text, 'f');
        } catch (error) {
          assert.equal(error.name, 'InterlockError');
          return;
        }
        accepted++;
        assert.deepEqual(root, parseXml(`${text}<!-- -->`, 'f'));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 3000 });
    assert.ok(accepted > 300);
  });
});
