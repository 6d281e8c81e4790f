<?xml version="1.0" encoding="UTF-8"?>
<!--
  The robot's own enclaves. The runtime, the adapter and each proposer's proposal and decision topics are granted from
  the manifest, so they are not here. A name without a leading slash lies under its profile's ns.
  A proposer that may publish the target, or state that the rules read, fails the proof.
-->
<policy version="0.2.0">
  <enclaves>
    <!-- The controllers and the e-stop. -->
    <enclave path="/arm">
      <profiles>
        <profile ns="/" node="arm">
          <topics publish="ALLOW">
            <topic>joint_states</topic>
            <topic>estop</topic>
            <topic>dynamic_joint_states</topic>
            <topic>arm_controller/*state</topic>
            <topic>*/transition_event</topic>
            <topic>/tf</topic>
            <topic>/tf_static</topic>
            <topic>/clock</topic>
            <topic>/diagnostics</topic>
            <topic>/rosout</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>arm_controller/joint_trajectory</topic>
            <topic>*robot_description</topic>
            <topic>/clock</topic>
            <topic>/parameter_events</topic>
          </topics>
          <actions execute="ALLOW">
            <action>arm_controller/follow_joint_trajectory</action>
            <action>gripper_controller/gripper_cmd</action>
          </actions>
          <!-- What ros2_control and its spawner need to start. -->
          <services reply="ALLOW" request="ALLOW">
            <service>controller_manager/*</service>
          </services>
          <services reply="ALLOW">
            <service>arm_controller/query_state</service>
          </services>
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
            <topic>joint_states</topic>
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

    <!-- For people: ros2 topic echo and ros2 param get. It can change nothing. -->
    <enclave path="/monitor">
      <profiles>
        <profile ns="/" node="monitor">
          <topics publish="ALLOW">
            <topic>/rosout</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>joint_states</topic>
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
