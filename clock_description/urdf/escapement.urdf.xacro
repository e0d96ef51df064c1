<?xml version="1.0"?>
<!-- The clock with a balance below its dial. A URDF cannot express the balance's spring and
     kick; the settings balance_joint.stiffness and balance_joint.kick add them. -->
<robot name="escapement" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>
  <xacro:face/>
  <xacro:hand name="hour"/>
  <xacro:hand name="minute"/>
  <link name="balance">
    <xacro:mass_properties mass="20" ixx="0.6" iyy="0.6" izz="1"/>
    <xacro:box_visual name="brass" size="0.5 0.025 0.02" xyz="0 0 0" colour="0.85 0.65 0.15 1"/>
    <xacro:box_visual name="brass" size="0.07 0.1 0.04" xyz="0.25 0 0" colour="0.85 0.65 0.15 1"/>
    <xacro:box_visual name="brass" size="0.07 0.1 0.04" xyz="-0.25 0 0" colour="0.85 0.65 0.15 1"/>
  </link>
  <xacro:arbor name="balance" child="balance" xyz="0 -0.76 0.13" damping="0.08"/>
</robot>
