// The ROS 2 types that the robot policies understand.
export const TWIST = 'geometry_msgs/msg/Twist';
export const TWIST_STAMPED = 'geometry_msgs/msg/TwistStamped';
export const TRAJECTORY = 'trajectory_msgs/msg/JointTrajectory';
export const FOLLOW_TRAJECTORY = 'control_msgs/action/FollowJointTrajectory';
export const JOINT_STATE = 'sensor_msgs/msg/JointState';
export const LASER_SCAN = 'sensor_msgs/msg/LaserScan';
