import assert from 'node:assert/strict';
import { startAdapter } from '../../dist/nodes/adapter.js';
import { initDeployment } from '../../dist/nodes/deployment.js';
import { scratch } from '../support/process.js';

describe("a Unix adapter's identity", () => {
  for (const [name, enact] of [['the built-in adapter'], ['your own adapter', () => assert.fail('it enacted')]]) {
    it(`keeps ${name} from starting as another user`, async () => {
      const dir = scratch();
      await initDeployment(dir, { template: 'unix' });
      const started = startAdapter({ dir, id: 'host', enact }).then((node) => node.close());
      await assert.rejects(started, /the identity of adapter host is the user robot_adapter. Start it as that user/);
    });
  }
});
