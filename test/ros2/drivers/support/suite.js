import { needsDrivers, securedNetwork } from './network.js';

/**
 * Hooks that give a suite one open driver. `run` starts a peer on the same kind of driver, and `keep` takes an
 * endpoint; both end with the test.
 */
export function withDriver(name) {
  let endings = [];
  const suite = {
    keep(endpoint) {
      endings.unshift(() => endpoint.close());
      return endpoint;
    },
    own(child) {
      endings.push(() => child.stop('SIGKILL'));
      return child;
    },
    run: (...args) => suite.own(suite.network.run(name, ...args)),
  };
  before(async function () {
    needsDrivers(this, name);
    suite.network = await securedNetwork();
    suite.driver = await suite.network.open(name, 'local');
  });
  afterEach(async () => {
    for (const end of endings) await end();
    endings = [];
  });
  after(() => suite.driver?.close());
  return suite;
}
