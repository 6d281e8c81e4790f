import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { grantsOfPolicy, readPolicyFile } from '../../dist/sros2/policy-file.js';
import { policyOf, topics, tree } from './keystore/support.js';

const XI = 'xmlns:xi="http://www.w3.org/2003/XInclude"';
const include = (href, path = '/profile/*') => `<xi:include href="${href}" xpointer="xpointer(${path})"/>`;
const fragment = (body) => `<profile ${XI}>${body}</profile>`;
const policyIn = (body, files = {}) => join(tree({ 'policy.xml': policyOf({ '/a': body }), ...files }), 'policy.xml');
const grantsIn = (file) => grantsOfPolicy(readPolicyFile(file));
const published = (file) => grantsIn(file)['/a'].publish.slice(0, -1);
const CHAT = topics('publish="ALLOW"', 'chat');

describe('policy files', () => {
  it('resolves absolute, relative and private names', () => {
    const text = policyOf({ '/a': topics('publish="ALLOW"', '/x', 'y/*', '~/z', '\n  padded\n') });
    const file = join(tree({ 'p.xml': text.replace('ns="/"', 'ns="/r1"') }), 'p.xml');
    assert.deepEqual(published(file), ['rt/x', 'rt/r1/y/*', 'rt/r1/a/z', 'rt/r1/padded']);
  });

  it('translates services, actions and denials', () => {
    const body = `<services reply="ALLOW" request="DENY"><service>s</service></services>
      <actions call="ALLOW"><action>go</action></actions>`;
    const goal = ['send_goal', 'cancel_goal', 'get_result'].map((part) => `/go/_action/${part}`);
    assert.deepEqual(grantsIn(policyIn(body))['/a'], {
      publish: ['rr/sReply', ...goal.map((name) => `rq${name}Request`), 'ros_discovery_info'],
      subscribe: [
        'rq/sRequest',
        ...goal.map((name) => `rr${name}Reply`),
        'rt/go/_action/feedback',
        'rt/go/_action/status',
        'ros_discovery_info',
      ],
      deny: { publish: ['rq/sRequest'], subscribe: ['rr/sReply'] },
    });
  });

  it('reads the format without enclaves, in which each node has its own', () => {
    const text = `<policy><profiles><profile ns="/r1" node="n">${CHAT}</profile></profiles></policy>`;
    assert.equal(grantsIn(join(tree({ 'p.xml': text }), 'p.xml'))['/r1/n'].publish[0], 'rt/r1/chat');
  });

  it('puts ~name under its node in that format, and beside it where there are enclaves, as sros2 does', () => {
    const body = topics('publish="ALLOW"', '~speed', '~/load', '~*', '~');
    const text = `<policy version="0.1.0"><profiles><profile ns="/" node="a">${body}</profile></profiles></policy>`;
    const old = join(tree({ 'p.xml': text }), 'p.xml');
    assert.deepEqual(published(old), ['rt/a/speed', 'rt/a/load', 'rt/a/*', 'rt/a']);
    assert.deepEqual(published(policyIn(body)), ['rt/aspeed', 'rt/a/load', 'rt/a*', 'rt/a']);
  });

  it('follows nested includes from each file, and keeps where an entry stands', () => {
    const file = policyIn(include('my%20common/node.xml'), {
      'my common/node.xml': `\ufeff${fragment(include('../log.xml'))}`,
      'log.xml': fragment(`\r\n\r\n${topics('publish="ALLOW"', '~/log')}`),
    });
    const [{ pattern, file: source, line }] = readPolicyFile(file)[0].entries;
    assert.deepEqual([pattern, source, line], ['rt/a/log', join(file, '../log.xml'), 3]);
  });

  it('selects by attribute, by position, or the whole file', () => {
    const profile = (name) => `<profile node="${name}">${topics('publish="ALLOW"', name)}</profile>`;
    const body = `${include('p.xml', "/p/profile[@node='c']/*")}${include('p.xml', '/p/*[1]/topics')}<xi:include href="t.xml"/>`;
    const file = policyIn(body, { 'p.xml': `<p>${['b', 'c', 'd'].map(profile).join('')}</p>`, 't.xml': CHAT });
    assert.deepEqual(published(file), ['rt/c', 'rt/b', 'rt/chat']);
  });

  const numbered = (count, body) =>
    Object.fromEntries(
      Array.from({ length: count + 1 }, (_, n) => [`${n}.xml`, fragment(n < count ? body(n + 1) : CHAT)]),
    );
  const REFUSED = {
    'a misspelt qualifier': [topics('pubish="DENY"', 'x'), {}, /policy\.xml:2: <topics> takes publish and subscribe/],
    'a qualifier in lower case': [topics('publish="deny"', 'x'), {}, /must be ALLOW or DENY/],
    'an unknown element': ['<topic>x</topic>', {}, /not <topic>/],
    'a name with a space': [topics('publish="DENY"', 'x y'), {}, /without spaces/],
    'a missing file': [include('x.xml'), {}, /policy\.xml:2: cannot include x\.xml: it is missing/],
    'a path out of the tree': [include('../x.xml'), {}, /outside the policy's folder/],
    'an escaped path out of the tree': [include('%2e%2e/x.xml'), {}, /outside the policy's folder/],
    'a URL': [include('file:x.xml'), {}, /not a URL/],
    'a cycle': [include('x.xml'), { 'x.xml': fragment(include('policy.xml')) }, /includes itself/],
    'a DTD': [include('x.xml'), { 'x.xml': `<!DOCTYPE p [<!ENTITY a "b">]>${fragment('')}` }, /DTD/],
    'an empty selection': [include('x.xml', '/profiles/*'), { 'x.xml': fragment(CHAT) }, /selects nothing/],
    'other XPath': [include('x.xml', '//topics'), { 'x.xml': fragment(CHAT) }, /not supported/],
    'an include bomb': [include('0.xml'), numbered(12, (n) => include(`${n}.xml`).repeat(10)), /a million/],
    'a long chain': [include('0.xml'), numbered(30, (n) => include(`${n}.xml`)), /nested more than 16/],
    'deep nesting': ['<a>'.repeat(5000) + '</a>'.repeat(5000), {}, /nested more than/],
    'a huge file': [include('x.xml'), { 'x.xml': ' '.repeat(9 << 20) }, /larger than 8 MB/],
  };
  for (const [what, [body, files, message]] of Object.entries(REFUSED)) {
    it(`refuses ${what}`, () =>
      assert.throws(() => readPolicyFile(policyIn(body, files)), { code: 'unreadable', message }));
  }

  it('refuses a link that loops or leaves the tree', () => {
    const outside = join(tree({ 'x.xml': fragment(CHAT) }), 'x.xml');
    for (const [target, message] of [
      ['x.xml', /loop of symbolic links/],
      [outside, /outside/],
    ]) {
      const file = policyIn(include('x.xml'));
      symlinkSync(target, join(file, '../x.xml'));
      assert.throws(() => readPolicyFile(file), message);
    }
  });

  it('refuses an enclave path that is repeated, or is no path', () => {
    const reading = (text) => () => readPolicyFile(join(tree({ 'p.xml': text }), 'p.xml'));
    assert.throws(reading(policyOf({ '/a': '', '/b': '' }).replace('"/b"', '"/a"')), /also defined at .*p\.xml:1/);
    assert.throws(reading(policyOf({ '/../a': '' })), /no enclave path/);
  });
});
