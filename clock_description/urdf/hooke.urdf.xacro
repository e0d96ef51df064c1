<?xml version="1.0"?>
<!-- The minute hand's motor sits on an input shaft, whose angle a thin blue pointer shows.
     A URDF cannot express a Hooke's joint; the setting minute_joint.bend puts one in this drive,
     and clock_bringup/props.py draws it. -->
<robot name="hooke" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>
  <xacro:face/>
  <xacro:hand name="hour"/>
  <xacro:hand name="minute" follows="shaft_joint"/>
  <link name="shaft">
    <xacro:mass_properties mass="1" ixx="0.01" iyy="0.01" izz="0.01"/>
    <xacro:box_visual name="shaft" size="0.008 0.45 0.004" xyz="0 0.225 0.155" colour="0.1 0.3 0.9 1"/>
  </link>
  <xacro:arbor name="shaft" child="shaft"/>
</robot>
