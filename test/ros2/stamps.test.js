import assert from 'node:assert/strict';
import { joinJointStates } from '../../dist/robot/joint-state.js';
import { AgeEstimator, commandedAt } from '../../dist/ros2/stamps.js';

const TODAY = 1_800_000_000_000;
const stamped = (ms) => ({ header: { stamp: { sec: Math.floor(ms / 1000), nanosec: (ms % 1000) * 1e6 } } });

/** The age of the last of some messages that come 100 ms apart with these stamps, the first at `TODAY`. */
function ageAfter(stamps, { options = {}, simulated } = {}) {
  const dating = new AgeEstimator({ max_age_ms: 250, options }, 250, () => simulated);
  const origins = stamps.map((stamp, index) => dating.originOf(stamped(stamp), 'a', TODAY + index * 100, index * 100));
  return origins.at(-1).problem ?? Math.round(origins.at(-1).ageMs ?? 0);
}

describe('stamps', () => {
  it('date state from its measurement', () => {
    assert.equal(ageAfter([TODAY - 30]), 30);
    assert.equal(ageAfter([TODAY - 2000, TODAY - 1900]), 2000);
    assert.equal(ageAfter([TODAY + 200, TODAY + 200, TODAY + 200, TODAY + 200]), 300);
    assert.match(ageAfter([TODAY + 5000]), /stamped in the future/);
    assert.equal(ageAfter([0, 0, 0]), 0);
  });

  it('must move on in simulated time, and keep up with /clock', () => {
    assert.equal(ageAfter([5000, 5010, 5020]), 0);
    assert.equal(ageAfter([5000, 5000, 5000]), 200);
    assert.equal(ageAfter([5000, 5010, 5000, 5010, 5000]), 300);
    assert.equal(ageAfter([5000], { simulated: 7000 }), 2000);
    assert.equal(ageAfter([5000, 10, 20]), 0);
    assert.match(ageAfter([35_000], { simulated: 5000 }), /stamped in the future/);
  });

  it("show a growing delay on a sensor's own clock", () => {
    const options = { own_clock: true };
    const behind = TODAY - 60_000;
    assert.equal(ageAfter([behind, behind + 100, behind + 200], { options }), 0);
    assert.equal(ageAfter([behind, behind + 10, behind + 20], { options }), 178);
  });

  it('date a command by the earlier of its stamp and its sending', () => {
    const at = (stamp, simulated) => commandedAt(stamped(stamp), TODAY, () => simulated) - TODAY;
    assert.deepEqual([at(TODAY - 900), at(TODAY + 900), at(0), at(5000), at(5000, 7000)], [-900, 0, 0, 0, -2000]);
  });
});

describe('joint states from several publishers', () => {
  it('are joined by name, and unknown where they disagree', () => {
    const part = (name, position) => ({ name, position, velocity: [], effort: [] });
    const { name, position } = joinJointStates([part(['wrist', 'elbow'], [1, 2]), part(['finger', 'wrist'], [3, -1])]);
    assert.deepEqual(
      [name, [...position]],
      [
        ['elbow', 'finger', 'wrist'],
        [2, 3, Number.NaN],
      ],
    );
  });
});
