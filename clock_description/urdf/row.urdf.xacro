<?xml version="1.0"?>
<!-- Clocks side by side, ten to a line. Their hands weigh 100, 130, 80, 110 and 90% in turn. -->
<robot name="row" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>
  <xacro:arg name="count" default="5"/>
  <xacro:property name="count" value="$(arg count)"/>

  <xacro:macro name="one_clock" params="k">
    <xacro:property name="load" value="${[1.0, 1.3, 0.8, 1.1, 0.9][k % 5]}"/>
    <xacro:face prefix="clock${k + 1}_"
        xyz="${1.3 * (k % 10 - (min(count, 10) - 1) / 2)} ${1.3 * ((count - 1) // 10 / 2 - k // 10)} 0"/>
    <xacro:hand name="hour" prefix="clock${k + 1}_" load="${load}"/>
    <xacro:hand name="minute" prefix="clock${k + 1}_" load="${load}"/>
  </xacro:macro>

  <!-- xacro loops by recursion; halving the range keeps it shallow. -->
  <xacro:macro name="clocks" params="first last">
    <xacro:if value="${first == last}"><xacro:one_clock k="${first}"/></xacro:if>
    <xacro:unless value="${first == last}">
      <xacro:clocks first="${first}" last="${(first + last) // 2}"/>
      <xacro:clocks first="${(first + last) // 2 + 1}" last="${last}"/>
    </xacro:unless>
  </xacro:macro>

  <xacro:clocks first="0" last="${count - 1}"/>
</robot>
