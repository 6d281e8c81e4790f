// Asks an ordinary rclpy node, which runs as nobody, for a large best-effort message.
import { openDriver } from '../../../../dist/ros2/drivers/open.js';
import { start, until } from '../../../support/process.js';
import { collect, RELIABLE, STRING } from './network.js';

const PEER = `import rclpy
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import String
rclpy.init(args=['--ros-args', '--disable-external-lib-logs'])
node = rclpy.create_node('peer')
answers = node.create_publisher(String, 'answer', qos_profile_sensor_data)
node.create_subscription(String, 'ask', lambda _: answers.publish(String(data='x' * 150000)), 1)
rclpy.spin(node)`;

const driver = await openDriver('rclnodejs', JSON.parse(process.argv[2]));
const answers = collect(driver, '/answer', STRING, { reliable: false });
const questions = driver.publisher('/ask', STRING, RELIABLE);
setInterval(() => questions.publish({ data: '' }), 100);
const peer = start('python3', ['-c', PEER], { uid: 65534, gid: 65534, cwd: '/' });
const { data } = await until(() => answers.messages[0], 'an answer').finally(() => console.error(peer.output));
console.log(`the peer answered with ${data.length} bytes`);
process.exit();
