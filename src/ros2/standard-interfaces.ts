const OUTCOME = 'bool success; string message';
const GRIPPER = 'float64 position; float64 effort; bool stalled; bool reached_goal';
const TOLERANCES = 'float64 position; float64 velocity; float64 acceleration';
const POINT = 'trajectory_msgs/JointTrajectoryPoint';
const MULTI_DOF_POINT = 'trajectory_msgs/MultiDOFJointTrajectoryPoint';

/**
 * The field lists, as ROS 2 Humble has them, of interfaces that must work where ROS 2 is not installed and that the
 * bundled message library lacks. A semicolon stands for a line end.
 */
export const STANDARD_INTERFACES: Record<string, string> = {
  'action_msgs/srv/CancelGoal': 'GoalInfo goal_info; ---; int8 return_code; GoalInfo[] goals_canceling',
  'control_msgs/action/FollowJointTrajectory': `trajectory_msgs/JointTrajectory trajectory
    trajectory_msgs/MultiDOFJointTrajectory multi_dof_trajectory
    JointTolerance[] path_tolerance; JointComponentTolerance[] component_path_tolerance
    JointTolerance[] goal_tolerance; JointComponentTolerance[] component_goal_tolerance
    builtin_interfaces/Duration goal_time_tolerance; ---; int32 error_code; string error_string; ---
    std_msgs/Header header; string[] joint_names; ${POINT} desired; ${POINT} actual; ${POINT} error
    string[] multi_dof_joint_names
    ${MULTI_DOF_POINT} multi_dof_desired; ${MULTI_DOF_POINT} multi_dof_actual; ${MULTI_DOF_POINT} multi_dof_error`,
  'control_msgs/action/GripperCommand': `GripperCommand command; ---; ${GRIPPER}; ---; ${GRIPPER}`,
  'control_msgs/msg/GripperCommand': 'float64 position; float64 max_effort',
  'control_msgs/msg/JointComponentTolerance': `string joint_name; uint16 component; ${TOLERANCES}`,
  'control_msgs/msg/JointTolerance': `string name; ${TOLERANCES}`,
  'nav2_msgs/action/NavigateToPose': `geometry_msgs/PoseStamped pose; string behavior_tree; ---; std_msgs/Empty result; ---
    geometry_msgs/PoseStamped current_pose; builtin_interfaces/Duration navigation_time
    builtin_interfaces/Duration estimated_time_remaining; int16 number_of_recoveries; float32 distance_remaining`,
  'rcl_interfaces/srv/DescribeParameters': 'string[] names; ---; ParameterDescriptor[] descriptors',
  'rcl_interfaces/srv/GetParameterTypes': 'string[] names; ---; uint8[] types',
  'rcl_interfaces/srv/GetParameters': 'string[] names; ---; ParameterValue[] values',
  'rcl_interfaces/srv/ListParameters': 'string[] prefixes; uint64 depth; ---; ListParametersResult result',
  'rcl_interfaces/srv/SetParameters': 'Parameter[] parameters; ---; SetParametersResult[] results',
  'rcl_interfaces/srv/SetParametersAtomically': 'Parameter[] parameters; ---; SetParametersResult result',
  'std_srvs/srv/Empty': '---',
  'std_srvs/srv/SetBool': `bool data; ---; ${OUTCOME}`,
  'std_srvs/srv/Trigger': `---; ${OUTCOME}`,
};
