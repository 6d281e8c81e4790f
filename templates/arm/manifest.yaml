# A six-joint arm under ros2_control, with a gripper and an e-stop. docs/robot-policies.md explains each transform.
# Topic and action names without a leading slash lie under the manifest's namespace.
schema_version: 1
version: 1 # Raise it with each change. It never goes down without a signed rollback.

# Serves interlock/pause and interlock/resume (std_srvs/srv/Trigger), for a button on the robot.
runtime: { pause_service: true }

# Every host, enclave and secret store that `isolation` may name. A typing error there is refused.
inventory:
  compute: [robot]
  credentials: [/planner, /arm_adapter]
  secret_store: [keystore]

# What each party could steal or break. `credentials` is its SROS 2 enclave, `user` its Unix user.
isolation:
  planner: { compute: robot, credentials: /planner, secret_store: keystore, user: planner }
  arm: { compute: robot, credentials: /arm_adapter, secret_store: keystore, user: interlock }

# The planner publishes on interlock/proposals/planner/arm_trajectory, and calls interlock/proposals/planner/arm_grip.
proposers:
  planner: { isolation: planner, actions: [arm.trajectory, arm.grip], max_rate_hz: 20 }

# State that is missing, or older than max_age_ms by its header's stamp, stops the arm. For an e-stop that is
# published only when it changes, or that has several publishers, see docs/state.md.
state:
  joints: { topic: joint_states, schema: sensor_msgs/msg/JointState, max_age_ms: 200 }
  estop: { topic: estop, schema: std_msgs/msg/Bool, max_age_ms: 500 }

actions:
  arm.trajectory:
    schema: trajectory_msgs/msg/JointTrajectory
    ttl_ms: 200
    # Each trajectory is sent as a goal. One without points cancels the goal, and the controller then holds position.
    safe_action: { after_ms: 31000, value: {} } # after_ms is longer than the longest trajectory.
    # Top to bottom. The e-stop, and state going stale, also stop a trajectory that is under way.
    rules:
      - { id: estop, when: state.estop.data, verdict: deny }
      - id: limits
        verdict: replace
        transform: builtin.joint_limits
        inputs:
          state: joints
          max_duration_ms: 30000
          joints: # rad, rad/s
            joint_1: { min: -2.9, max: 2.9, velocity: 1.0 }
            joint_2: { min: -1.7, max: 1.7, velocity: 1.0 }
            joint_3: { min: -2.6, max: 2.6, velocity: 1.0 }
            joint_4: { min: -2.9, max: 2.9, velocity: 1.5 }
            joint_5: { min: -2.0, max: 2.0, velocity: 1.5 }
            joint_6: { min: -2.9, max: 2.9, velocity: 1.5 }

  # No safe action: opening would drop the load and closing could pinch. A stop cancels the goal instead.
  arm.grip:
    schema: control_msgs/action/GripperCommand
    ttl_ms: 500
    rules:
      - { id: estop, when: state.estop.data, verdict: deny }
      - { id: travel, when: action.command.position < 0.0 || action.command.position > 0.08, verdict: deny }
      # Many grippers read an effort of zero or less as "no limit".
      - { id: effort, when: action.command.max_effort <= 0.0 || action.command.max_effort > 40.0, verdict: deny }
      - { id: grip, verdict: allow }

execution_boundaries:
  - id: arm
    action_kinds: [arm.trajectory]
    adapter: { id: arm_adapter, identity: /arm_adapter, isolation: arm }
    target:
      kind: ros2_action
      resource: arm_controller/follow_joint_trajectory
      schema: control_msgs/action/FollowJointTrajectory
    protection:
      provider: builtin.sros2
      provider_version: 1
      configuration: { keystore: keystore, domain: 0 }
    requirements:
      exclusive: true
      proposer_blocked: true
      preflight_validation: required
      runtime_attestation: { mode: periodic, interval_ms: 1000 }

  - id: gripper
    action_kinds: [arm.grip]
    adapter: { id: arm_adapter, identity: /arm_adapter, isolation: arm }
    target:
      kind: ros2_action
      resource: gripper_controller/gripper_cmd
      schema: control_msgs/action/GripperCommand
    protection:
      provider: builtin.sros2
      provider_version: 1
      configuration: { keystore: keystore, domain: 0 }
    requirements:
      exclusive: true
      proposer_blocked: true
      preflight_validation: required
      runtime_attestation: { mode: periodic, interval_ms: 1000 }
