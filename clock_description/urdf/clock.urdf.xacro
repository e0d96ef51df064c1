<?xml version="1.0"?>
<!-- The one-metre clock: +y is 12 o'clock, and each hand has its own motor. -->
<robot name="clock" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>
  <xacro:face/>
  <xacro:hand name="hour"/>
  <xacro:hand name="minute"/>
</robot>
