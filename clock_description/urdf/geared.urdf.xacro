<?xml version="1.0"?>
<!-- One motor on the minute hand turns the hour hand through 12:1. -->
<robot name="geared" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>
  <xacro:face/>
  <xacro:hand name="hour" follows="minute_joint" ratio="${1 / 12}"/>
  <xacro:hand name="minute"/>
</robot>
