<?xml version="1.0" encoding="UTF-8"?>
<!-- What Interlock's nodes use on Fast DDS unless FASTRTPS_DEFAULT_PROFILES_FILE is set. Start your own profile from it. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>interlock_udp</transport_id>
      <type>UDPv4</type>
      <!-- A large best-effort message is lost unless the socket holds it whole. Linux grants at most net.core.rmem_max. -->
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="interlock" is_default_profile="true">
    <rtps>
      <!-- No shared memory: it silently delivers nothing between nodes that run as different Unix users. -->
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>interlock_udp</transport_id>
      </userTransports>
      <builtin>
        <!-- A node that starts can miss this one's answer, and then waits for its next announcement: 3 s by default. -->
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>250000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
  <!-- A lost message is sent again only after a heartbeat. By default the last one, a stop, would wait 3 s. -->
  <data_writer profile_name="interlock_writer" is_default_profile="true">
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
