import { fastDdsProfile } from './fast-dds.js';

const CYCLONE_DDS = `<CycloneDDS><Domain Id="any">
  <General>
    <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
    <AllowMulticast>false</AllowMulticast>
  </General>
  <Discovery>
    <ParticipantIndex>auto</ParticipantIndex>
    <MaxAutoParticipantIndex>100</MaxAutoParticipantIndex>
    <Peers><Peer address="127.0.0.1"/></Peers>
  </Discovery>
</Domain></CycloneDDS>`;

/** The environment that keeps both drivers, and ROS 2's own tools on either DDS, on 127.0.0.1 without multicast. */
export const LOOPBACK_ENV = {
  CYCLONEDDS_URI: CYCLONE_DDS.replace(/\n\s*/g, ''),
  FASTRTPS_DEFAULT_PROFILES_FILE: fastDdsProfile('fastdds-loopback'),
  FASTDDS_DEFAULT_PROFILES_FILE: fastDdsProfile('fastdds3-loopback'),
  // A profile in the working folder would replace these, and a discovery server or a static peer would add to them.
  SKIP_DEFAULT_XML_FILE: '1',
  FASTDDS_ENVIRONMENT_FILE: '',
  ROS_DISCOVERY_SERVER: '',
  ROS_STATIC_PEERS: '',
  // Fast DDS's own endpoint defaults use shared memory.
  RMW_FASTRTPS_USE_QOS_FROM_XML: '0',
  // ROS 2 would select the interface a second time, which Cyclone DDS refuses, and give Fast DDS shared memory.
  ROS_LOCALHOST_ONLY: '0',
  ROS_AUTOMATIC_DISCOVERY_RANGE: 'SYSTEM_DEFAULT',
};
