const header = { stamp: { sec: -5, nanosec: 4_294_967_295 }, frame_id: 'base_é' };
const vector = (x, y, z) => ({ x, y, z });
const doubles = (length, scale) => Float64Array.from({ length }, (_, index) => index * scale);

/** One awkward message of each kind of type, as a driver delivers it. */
export const EXAMPLES = {
  'std_msgs/msg/String': { data: 'Grüße, 世界 🤖 \ufffd' },
  'std_msgs/msg/Empty': {},
  'std_msgs/msg/UInt64': { data: 2n ** 64n - 1n },
  'geometry_msgs/msg/Twist': { linear: vector(-0, NaN, Infinity), angular: vector(-Infinity, 5e-324, 0.1) },
  'sensor_msgs/msg/Imu': {
    header,
    orientation: { x: 0, y: 0, z: 1, w: 0 },
    orientation_covariance: doubles(9, 0.1),
    angular_velocity: vector(1, 2, 3),
    angular_velocity_covariance: doubles(9, -1),
    linear_acceleration: vector(4, 5, 6),
    linear_acceleration_covariance: doubles(9, 3),
  },
  'sensor_msgs/msg/LaserScan': {
    header,
    ...{ angle_min: -1.5, angle_max: 1.5, angle_increment: 0.25, time_increment: 0, scan_time: 0.5 },
    ...{ range_min: 0.125, range_max: 30 },
    ranges: Float32Array.from({ length: 2000 }, (_, index) => [Infinity, NaN][index % 7] ?? index / 3),
    intensities: new Float32Array(),
  },
  'trajectory_msgs/msg/JointTrajectory': {
    header,
    joint_names: ['épaule', '', 'wrist'],
    points: Array.from({ length: 1000 }, (_, index) => ({
      positions: doubles(3, index),
      velocities: doubles(index % 4, -0.5),
      accelerations: new Float64Array(),
      effort: new Float64Array(),
      time_from_start: { sec: index, nanosec: 7 },
    })),
  },
  'rcl_interfaces/msg/ParameterValue': {
    type: 255,
    bool_value: true,
    integer_value: -(2n ** 63n),
    double_value: -0,
    string_value: '',
    byte_array_value: Uint8Array.of(0, 128, 255),
    bool_array_value: [true, false, true],
    integer_array_value: BigInt64Array.of(2n ** 63n - 1n, -1n, 2n ** 53n + 1n),
    double_array_value: doubles(40, 1e300),
    string_array_value: ['ä', '', '語'],
  },
  'rcl_interfaces/msg/ParameterDescriptor': {
    ...{ name: 'bounded', type: 3, description: '', additional_constraints: 'x' },
    ...{ read_only: true, dynamic_typing: false },
    floating_point_range: [{ from_value: -1, to_value: 1, step: 0.5 }],
    integer_range: [],
  },
};

/** A JointTrajectory of that many points, each with nothing in it. */
export function emptyTrajectory(length) {
  const none = new Float64Array();
  const time_from_start = { sec: 0, nanosec: 0 };
  const point = { positions: none, velocities: none, accelerations: none, effort: none, time_from_start };
  return { header, joint_names: [], points: Array(length).fill(point) };
}
