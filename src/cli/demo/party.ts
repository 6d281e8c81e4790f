// The demo's planner and base: ordinary ROS 2 nodes in their own enclaves, which know nothing of Interlock's keys.
import { InterlockError } from '../../core/errors.js';
import { TWIST } from '../../robot/type-names.js';
import type { Driver, DriverName, Message, NodeOptions } from '../../ros2/drivers/driver.js';
import { openDriver } from '../../ros2/drivers/open.js';

export interface PartySettings {
  role: 'planner' | 'base';
  driver?: DriverName;
  options: NodeOptions;
  topics: Record<'proposal' | 'decisions' | 'target' | 'scan' | 'estop', string>;
}
export type PlannerOrder = { propose: number } | { direct: number };
export type PartyMessage =
  { ready: true } | { listeners: number } | { decision: Message } | { speed: number } | { direct: 'refused' | 'sent' };

const QOS = { reliable: true, latched: false, depth: 100 };
const settings: PartySettings = JSON.parse(process.argv[2] as string);
const { topics } = settings;

function tell(message: PartyMessage): void {
  if (process.connected) process.send?.(message);
}

function twist(x: number): Message {
  return { linear: { x, y: 0, z: 0 }, angular: { x: 0, y: 0, z: 0 } };
}

function planner(driver: Driver): void {
  const proposals = driver.publisher(topics.proposal, TWIST, QOS);
  driver.subscribe(topics.decisions, 'interlock_msgs/msg/Decision', QOS, (samples) => {
    for (const { message } of samples) tell({ decision: message });
  });
  setInterval(
    () => tell({ listeners: Math.min(proposals.subscriptionCount(), driver.writers(topics.decisions).length) }),
    50,
  );
  process.on('message', (order: PlannerOrder) => {
    if ('propose' in order) return proposals.publish(twist(order.propose));
    // The proposal publisher above is the control: the same call, on a topic that this enclave is granted.
    try {
      const direct = driver.publisher(topics.target, TWIST, QOS);
      setInterval(() => direct.publish(twist(order.direct)), 100);
      tell({ direct: 'sent' });
    } catch (error) {
      if (!(error instanceof InterlockError && error.code === 'refused')) throw error;
      tell({ direct: 'refused' });
    }
  });
}

function base(driver: Driver): void {
  driver.subscribe(topics.target, TWIST, QOS, (samples) => {
    for (const { message } of samples) tell({ speed: (message.linear as { x: number }).x });
  });
  const scan = driver.publisher(topics.scan, 'sensor_msgs/msg/LaserScan', { ...QOS, reliable: false });
  const estop = driver.publisher(topics.estop, 'std_msgs/msg/Bool', QOS);
  const step = Math.PI / 180;
  const openFloor = {
    header: { stamp: { sec: 0, nanosec: 0 }, frame_id: 'laser' },
    angle_min: -Math.PI,
    angle_max: Math.PI - step,
    angle_increment: step,
    time_increment: 0,
    scan_time: 0,
    range_min: 0.1,
    range_max: 10,
    ranges: new Float32Array(360).fill(Infinity),
    intensities: [],
  };
  setInterval(() => {
    scan.publish(openFloor);
    estop.publish({ data: false });
    tell({ listeners: Math.min(scan.subscriptionCount(), estop.subscriptionCount()) });
  }, 50);
}

for (const event of ['disconnect', 'SIGINT', 'SIGTERM']) process.on(event, () => process.exit());
const driver = await openDriver(settings.driver, settings.options);
if (settings.role === 'planner') planner(driver);
else base(driver);
tell({ ready: true });
