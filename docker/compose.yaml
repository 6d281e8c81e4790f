# One container for each party of the mobile-base template, with only its own keys. See docs/docker.md.
name: interlock

x-party: &party
  image: ros2-interlock
  pull_policy: never
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  pids_limit: 256

x-secured: &secured
  ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
  ROS_SECURITY_ENABLE: "true"
  ROS_SECURITY_STRATEGY: Enforce
  ROS_SECURITY_KEYSTORE: /party/keystore

services:
  runtime:
    <<: *party
    build: { context: .., dockerfile: docker/Dockerfile }
    user: "61001:61001"
    command: [interlock, runtime, --dir, /party]
    # These options keep the runtime small. An adapter gets them from its supervisor.
    environment: { <<: *secured, NODE_OPTIONS: --max-semi-space-size=1 --max-old-space-size=768 }
    volumes:
      - ${PARTIES:?the folder that export.sh wrote}/runtime:/party:ro
      - ${PARTIES:?}/runtime/state:/party/state
      - ${DEPLOYMENT:?the folder that interlock init wrote}/bundles:/party/bundles:ro
      - ${DEPLOYMENT:?}/inbox:/party/inbox:ro
    healthcheck:
      test: [CMD, interlock, runtime, boundaries, --dir, /party]
      interval: 10s

  base_adapter:
    <<: *party
    user: "61002:61002"
    command: [interlock, adapter, base_adapter, --dir, /party]
    environment: *secured
    # So that the base still runs when the adapter publishes its last stop.
    depends_on: [base]
    volumes:
      - ${PARTIES:?}/base_adapter:/party:ro
      - ${PARTIES:?}/base_adapter/state:/party/state
      - ${DEPLOYMENT:?}/bundles:/party/bundles:ro
      - ${DEPLOYMENT:?}/inbox:/party/inbox:ro

  # A stand-in that asks for 2 m/s. Put your planner's image and command here.
  planner:
    <<: *party
    user: "61003:61003"
    mem_limit: 1g
    command:
      - bash
      - -c
      - >-
        exec ros2 topic pub -r 10 -p 100 /interlock/proposals/planner/base_velocity geometry_msgs/msg/Twist
        '{linear: {x: 2.0}}'
    environment: { <<: *secured, ROS_SECURITY_ENCLAVE_OVERRIDE: /planner }
    volumes:
      - ${PARTIES:?}/planner:/party:ro

  # A stand-in with an open floor and no motors, which prints each speed. Put your drivers' image and command here.
  base:
    <<: *party
    user: "61004:61004"
    command:
      - bash
      - -c
      - |
        ros2 topic pub -r 10 /estop std_msgs/msg/Bool > /dev/null &
        ros2 topic pub -r 10 /scan sensor_msgs/msg/LaserScan "{angle_min: -3.14, angle_max: 3.14,
          angle_increment: 0.0175, range_max: 10.0, ranges: [$$(yes 8.0 | head -360 | paste -sd,)]}" > /dev/null &
        PYTHONUNBUFFERED=1 exec ros2 topic echo --no-daemon --field linear.x /cmd_vel geometry_msgs/msg/Twist
    environment: { <<: *secured, ROS_SECURITY_ENCLAVE_OVERRIDE: /base }
    volumes:
      - ${PARTIES:?}/base:/party:ro
