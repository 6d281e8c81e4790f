# A wheeled base with a lidar and an e-stop. docs/robot-policies.md explains each transform.
# Topic names without a leading slash lie under the manifest's namespace.
schema_version: 1
version: 1 # Raise it with each change. It never goes down without a signed rollback.

# Serves interlock/pause and interlock/resume (std_srvs/srv/Trigger), for a button on the robot.
runtime: { pause_service: true }

# Every host, enclave and secret store that `isolation` may name. A typing error there is refused.
inventory:
  compute: [robot]
  credentials: [/planner, /teleop, /base_adapter]
  secret_store: [keystore]

# What each party could steal or break. `credentials` is its SROS 2 enclave, `user` its Unix user.
isolation:
  planner: { compute: robot, credentials: /planner, secret_store: keystore, user: planner }
  teleop: { compute: robot, credentials: /teleop, secret_store: keystore, user: teleop }
  base: { compute: robot, credentials: /base_adapter, secret_store: keystore, user: interlock }

# A proposer remaps cmd_vel to interlock/proposals/NAME/base_velocity, or to base_velocity_stamped for TwistStamped.
# Once teleop has sent anything, the planner stays locked out until `interlock resume`, or the resume service.
proposers:
  planner: { isolation: planner, actions: [base.velocity] }
  teleop: { isolation: teleop, actions: [base.velocity], priority: 10, takeover: until_resumed }

# State that is missing, or older than max_age_ms by its header's stamp, stops the robot. For an e-stop that is
# published only when it changes, or that has several publishers, see docs/state.md.
state:
  scan: { topic: scan, schema: sensor_msgs/msg/LaserScan, max_age_ms: 250 }
  estop: { topic: estop, schema: std_msgs/msg/Bool, max_age_ms: 500 }
  # odom: { topic: odom, schema: nav_msgs/msg/Odometry, max_age_ms: 250 }

actions:
  base.velocity:
    schema: geometry_msgs/msg/Twist
    ttl_ms: 200 # An authorization that reaches the adapter later than this is refused.
    hold_ms: 1000 # Even after a resume, the planner waits for this long after teleop's last command.
    safe_action: { after_ms: 300, value: {} } # A zero Twist, on a denial and after this much silence.
    # Top to bottom. `deny` and `allow` end the run; `replace` hands its result to the next rule.
    rules:
      - { id: estop, when: state.estop.data, verdict: deny }
      - id: limits
        verdict: replace
        transform: builtin.velocity_limits
        inputs: { linear: 0.5, angular: 1.0 } # m/s, rad/s
      - id: zones
        verdict: replace
        transform: builtin.scan_zones
        inputs:
          scan: scan
          radius: 0.3 # A disc of this radius covers the robot, with some room at the sides.
          stop: 0.3 # No further when the disc has this many metres left in its direction of travel.
          slow: 1.0 # At most slow_speed when it has this many.
          slow_speed: 0.2
          blind_speed: 0.1 # Where the lidar does not look, such as behind a front lidar. 0 forbids it.
          mount: { x: 0.0, y: 0.0, yaw: 0.0 } # The lidar's place on the base.
      # For a geofence, uncomment this rule and `odom` above.
      # - id: fence
      #   verdict: replace
      #   transform: builtin.geofence
      #   inputs: { pose: odom, frame: odom, margin: 0.5, polygon: [[-5, -5], [5, -5], [5, 5], [-5, 5]] }
      - id: ramp
        verdict: replace
        transform: builtin.acceleration_limits
        inputs: { linear: 2.5, angular: 5.0 } # m/s², rad/s². Braking is never limited.

execution_boundaries:
  - id: base
    action_kinds: [base.velocity]
    adapter: { id: base_adapter, identity: /base_adapter, isolation: base }
    # For a controller that takes geometry_msgs/msg/TwistStamped, change only this schema.
    target: { kind: ros2_topic, resource: cmd_vel, schema: geometry_msgs/msg/Twist }
    protection:
      provider: builtin.sros2
      provider_version: 1
      configuration: { keystore: keystore, domain: 0 }
    requirements:
      exclusive: true
      proposer_blocked: true
      preflight_validation: required
      runtime_attestation: { mode: periodic, interval_ms: 1000 }
