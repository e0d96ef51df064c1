<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS profile for network:=localhost; network.py fills in the peers.
     Every socket binds 127.0.0.1, and there is no multicast. Local nodes are found by announcing
     to their well-known ports twice a second. Shared memory is left out, because a killed process
     would leave its segments behind. -->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>loopback</transport_id>
        <type>UDPv4</type>
        <interfaceWhiteList>
          <address>127.0.0.1</address>
        </interfaceWhiteList>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="clock_loopback" is_default_profile="true">
      <rtps>
        <useBuiltinTransports>false</useBuiltinTransports>
        <userTransports>
          <transport_id>loopback</transport_id>
        </userTransports>
        <builtin>
          <discovery_config>
            <leaseAnnouncement>
              <sec>0</sec>
              <nanosec>500000000</nanosec>
            </leaseAnnouncement>
          </discovery_config>
          <metatrafficUnicastLocatorList>
            <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          </metatrafficUnicastLocatorList>
          <initialPeersList>{peers}</initialPeersList>
        </builtin>
      </rtps>
    </participant>
  </profiles>
</dds>
