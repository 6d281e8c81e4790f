import assert from 'node:assert/strict';
import fc from 'fast-check';
import { pathsOf } from '../../dist/deployment/files.js';
import { unixDomain } from '../../dist/unix/index.js';

const domain = unixDomain(pathsOf('/robot'));
const problem = (schema, value) => domain.validators.find((each) => each.claims('a', schema)).validate(value);
const request = (fields) => ({ mode: 'exec', argv: [], code: '', path: '', content: '', cwd: '', env: {}, ...fields });

describe('the Unix schemas', () => {
  it('say what is wrong with an execution request', () => {
    const good = { argv: ['true'], cwd: '/srv' };
    for (const [fields, expected] of [
      [{ ...good, env: { ROS_DOMAIN_ID: '1' } }, undefined],
      [{ mode: 'write', path: '/srv/empty' }, undefined],
      [{ mode: 'constructor' }, 'mode must be one of exec, code, read, write'],
      [{ argv: ['true'] }, 'mode exec needs cwd'],
      [{ ...good, code: 'x' }, 'mode exec takes no code'],
      [{ mode: 'read', path: '/srv/a', env: { A: '' } }, 'mode read takes no env'],
      [{ ...good, cwd: 'srv' }, 'cwd must be absolute, with no ".", "..", "//" or final "/"'],
      [{ ...good, env: { ld_preload: '' } }, 'env sets ld_preload, a loader or resolver variable'],
      [{ ...good, env: { 'A=B': '' } }, 'env has a name that is not a variable name'],
    ]) {
      assert.equal(problem('unix/ExecutionRequest', request(fields)), expected);
    }
  });

  it('accept a path only in the spelling under which it is checked against the scope', () => {
    const paths = fc.string({ unit: fc.constantFrom('/', '/', '.', 'a'), minLength: 1 });
    const check = (path) => {
      const value = request({ mode: 'read', path });
      const [resource] = domain.schema('unix/ExecutionRequest').resources(value);
      assert.match(resource, /^(\/|(\/(?!\.\.?(\/|$))[^/]+)+)$/);
      assert.equal(problem('unix/ExecutionRequest', value) === undefined, resource === path);
    };
    fc.assert(fc.property(paths, check), { seed: 6, numRuns: 1000 });
  });

  it('take text or bytes in a write, not both or neither', () => {
    const valid = (text, bytes) => problem('unix/Write', { text, bytes }) === undefined;
    assert.deepEqual([valid('a', []), valid('', [0]), valid('a', [0]), valid('', [])], [true, true, false, false]);
  });
});
