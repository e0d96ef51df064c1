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
    <xacro:mesh_visual mesh="balance" turn="${pi / 2}" xyz="0 0 -0.015" colour="0.85 0.65 0.15 1"/>
    <xacro:box_visual name="brass" size="0.06 0.08 0.04" xyz="0.22 0 0" colour="0.85 0.65 0.15 1"/>
    <xacro:box_visual name="brass" size="0.06 0.08 0.04" xyz="-0.22 0 0" colour="0.85 0.65 0.15 1"/>
  </link>
  <xacro:arbor name="balance" child="balance" xyz="0 -0.86 0.13" damping="0.08"/>
  <xacro:decoration name="balance_bracket" parent="bezel">
    <visuals>
      <xacro:box_visual name="wood" size="0.09 0.3 0.06" xyz="0 -0.71 0.04" colour="0.45 0.27 0.12 1"/>
      <xacro:cylinder_visual name="wood" radius="0.045" length="0.06" xyz="0 -0.86 0.04" colour="0.45 0.27 0.12 1"/>
    </visuals>
  </xacro:decoration>
  <xacro:decoration name="balance_pivot" parent="bezel">
    <visuals>
      <xacro:cylinder_visual name="pivot" radius="0.018" length="0.1" xyz="0 -0.86 0.11" colour="0.08 0.08 0.08 1"/>
    </visuals>
  </xacro:decoration>
</robot>
