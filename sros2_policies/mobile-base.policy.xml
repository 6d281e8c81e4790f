<?xml version="1.0" encoding="UTF-8"?>
<!--
  The robot's own enclaves. The runtime, the adapter and each proposer's proposal and decision topics are granted from
  the manifest, so they are not here. A name without a leading slash lies under its profile's ns.
  A proposer that may publish the target, or state that the rules read, fails the proof.
-->
<policy version="0.2.0">
  <enclaves>
    <!-- The drivers: motors, lidar and e-stop. -->
    <enclave path="/base">
      <profiles>
        <profile ns="/" node="base">
          <topics publish="ALLOW">
            <topic>scan</topic>
            <topic>odom</topic>
            <topic>estop</topic>
            <topic>/tf</topic>
            <topic>/tf_static</topic>
            <topic>/clock</topic>
            <topic>/diagnostics</topic>
            <topic>/rosout</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>cmd_vel</topic>
            <topic>/clock</topic>
            <topic>/parameter_events</topic>
          </topics>
          <!-- For a pause button. No proposer may have these. -->
          <services request="ALLOW">
            <service>interlock/pause</service>
            <service>interlock/resume</service>
          </services>
          <!-- The services that each node has of its own accord, whatever its name. -->
          <services reply="ALLOW">
            <service>*/*_parameter*</service>
            <service>*/get_type_description</service>
          </services>
        </profile>
      </profiles>
    </enclave>

    <!-- Name the node planner (-r __node:=planner), or add a profile for each node that runs here. -->
    <enclave path="/planner">
      <profiles>
        <profile ns="/" node="planner">
          <topics publish="ALLOW">
            <topic>/rosout</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>scan</topic>
            <topic>odom</topic>
            <topic>/tf</topic>
            <topic>/tf_static</topic>
            <topic>/clock</topic>
            <topic>/parameter_events</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/*</service>
          </services>
        </profile>
      </profiles>
    </enclave>

    <!-- Name the node teleop (-r __node:=teleop), or add a profile for each node that runs here. -->
    <enclave path="/teleop">
      <profiles>
        <profile ns="/" node="teleop">
          <topics publish="ALLOW">
            <topic>/rosout</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>/clock</topic>
            <topic>/parameter_events</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/*</service>
          </services>
        </profile>
      </profiles>
    </enclave>

    <!-- For people: ros2 topic echo and ros2 param get. It can change nothing. -->
    <enclave path="/monitor">
      <profiles>
        <profile ns="/" node="monitor">
          <topics publish="ALLOW">
            <topic>/rosout</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>cmd_vel</topic>
            <topic>scan</topic>
            <topic>odom</topic>
            <topic>estop</topic>
            <topic>interlock/decisions/*</topic>
            <topic>interlock/receipts/*</topic>
            <topic>interlock/health</topic>
            <topic>/diagnostics</topic>
            <topic>/rosout</topic>
            <topic>/parameter_events</topic>
          </topics>
          <services request="ALLOW">
            <service>*/describe_parameters</service>
            <service>*/get_parameter_types</service>
            <service>*/get_parameters</service>
            <service>*/list_parameters</service>
          </services>
        </profile>
      </profiles>
    </enclave>
  </enclaves>
</policy>
