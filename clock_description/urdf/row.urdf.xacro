<?xml version="1.0"?>
<!-- The five kinds of clock in a row: their hands weigh 100, 130, 80, 110 and 90%.
     clock_core.model.row repeats and places them for any count. -->
<robot name="row" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>

  <xacro:macro name="row_clock" params="k load">
    <xacro:face prefix="clock${k}_" xyz="${1.3 * (k - 3)} 0 0"/>
    <xacro:hand name="hour" prefix="clock${k}_" load="${load}"/>
    <xacro:hand name="minute" prefix="clock${k}_" load="${load}"/>
  </xacro:macro>

  <xacro:row_clock k="1" load="1.0"/>
  <xacro:row_clock k="2" load="1.3"/>
  <xacro:row_clock k="3" load="0.8"/>
  <xacro:row_clock k="4" load="1.1"/>
  <xacro:row_clock k="5" load="0.9"/>
</robot>
