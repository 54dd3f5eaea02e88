<?xml version="1.0" encoding="UTF-8"?>
<!-- Gives Fast DDS shared memory for whole images: its default, 512 kB, is smaller than one. The publisher's
     segment is the one that matters, so set FASTDDS_DEFAULT_PROFILES_FILE to this file for the camera's driver and for the node.
     Before Kilted, the variable is named FASTRTPS_DEFAULT_PROFILES_FILE. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>large_shm</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>
