# Run with `interlock policy test --dir DIR`. A field that is left out is zero.
defaults:
  proposer: planner
  action: base.velocity
  state:
    estop: { data: false }
    # Four rays: ahead, left, behind, right. .inf is clear, -.inf too close to measure, .nan unknown.
    scan:
      angle_min: 0
      angle_max: 4.7124
      angle_increment: 1.5708
      range_min: 0.1
      range_max: 10
      ranges: [.inf, .inf, .inf, .inf]

cases:
  - name: a gentle command passes as it is
    value: { linear: { x: 0.2 }, angular: { z: 0.1 } }
    expect: { verdict: allow }

  - name: a fast command is slowed, on the same arc
    before: &cruising
      - { value: { linear: { x: 0.25 }, angular: { z: 0.125 } }, ago_ms: 200 }
      - { value: { linear: { x: 0.5 }, angular: { z: 0.25 } }, ago_ms: 100 }
    value: { linear: { x: 2.0 }, angular: { z: 1.0 } }
    expect: { verdict: replace, value: { linear: { x: 0.5 }, angular: { z: 0.25 } } }

  - name: speed builds up from rest
    value: { linear: { x: 0.5 } }
    expect: { verdict: replace, rule: ramp, value: { linear: { x: 0.25 } } }

  - name: braking is immediate
    before: *cruising
    value: {}
    expect: { verdict: allow }

  - name: NaN is denied
    value: { linear: { x: .nan } }
    expect: { verdict: deny }

  - name: the e-stop locks out teleop too
    proposer: teleop
    state: { estop: { data: true } }
    value: { linear: { x: 0.1 } }
    expect: { verdict: deny, rule: estop }

  - name: the e-stop engages when its publisher dies
    age_ms: { estop: 600 }
    value: { linear: { x: 0.1 } }
    expect: { verdict: deny }

  - name: a silent lidar stops the robot
    age_ms: { scan: 300 }
    value: { linear: { x: 0.1 } }
    expect: { verdict: deny }

  - name: nothing moves before the first scan
    state: { scan: null }
    value: { linear: { x: 0.1 } }
    expect: { verdict: deny }

  - name: a scan of NaNs stops the robot
    state: { scan: { ranges: [.nan, .nan, .nan, .nan] } }
    value: { linear: { x: 0.1 } }
    expect: { verdict: deny, rule: zones }

  - name: an obstacle in the slow zone slows the robot
    state: { scan: { ranges: [1.0, .inf, .inf, .inf] } }
    value: { linear: { x: 0.5 } }
    expect: { verdict: replace, rule: zones, value: { linear: { x: 0.2 } } }

  - name: an obstacle in the stop zone stops it
    state: &blocked { scan: { ranges: [0.5, .inf, .inf, .inf] } }
    value: { linear: { x: 0.1 } }
    expect: { verdict: deny, rule: zones }

  - name: it can still back away
    state: *blocked
    value: { linear: { x: -0.2 } }
    expect: { verdict: allow }

  - name: it can still turn
    state: *blocked
    value: { angular: { z: 0.4 } }
    expect: { verdict: allow }

  - name: teleop takes over from the planner
    proposer: teleop
    before: [{ proposer: planner, value: { linear: { x: 0.2 } }, ago_ms: 100 }]
    value: { linear: { x: -0.2 } }
    expect: { verdict: allow }

  - name: the planner waits while teleop drives
    before: [{ proposer: teleop, value: { linear: { x: 0.2 } }, ago_ms: 100 }]
    value: { linear: { x: 0.2 } }
    expect: { verdict: deny }

  - name: teleop's stop key holds until someone resumes
    before: [{ proposer: teleop, value: {}, ago_ms: 60000 }]
    value: { linear: { x: 0.2 } }
    expect: { verdict: deny, reason: "policy: outranked" }
