import assert from 'node:assert/strict';
import { policyOf, topics } from '../sros2/keystore/support.js';
import { until } from '../support/process.js';
import { deployments, onBothDrivers } from './support.js';

const HEAT = ['/heat', 'std_msgs/msg/Float64'];

onBothDrivers('a policy that denies a topic one way', (driver) => {
  const deploy = deployments();

  it('lets nodes use it the other way, and only that way', async () => {
    const ownNode = `${topics('publish="ALLOW"', '/parameter_events')}<services reply="ALLOW"><service>~/*</service></services>`;
    const policy = policyOf({
      '/thermometer': ownNode + topics('publish="ALLOW" subscribe="DENY"', 'heat'),
      '/display': ownNode + topics('publish="ALLOW" subscribe="ALLOW"', 'h*') + topics('publish="DENY"', 'heat'),
    });
    const deployment = await deploy(undefined, { policy, driver });
    const [thermometer, display] = await Promise.all([deployment.party('/thermometer'), deployment.party('/display')]);
    await display.subscribe(...HEAT);
    await thermometer.stream(...HEAT, { data: 21.5 });
    await until(() => display.heard('/heat').at(-1)?.data === 21.5, 'a reading');
    await assert.rejects(thermometer.subscribe(...HEAT), /subscri|read/i);
    await assert.rejects(display.listeners(...HEAT), /publish|writ/i);
  });
});
