<?xml version="1.0"?>
<!-- One balanced joint with placeholder figures, for scenarios that set inertia, gravity_torque
     and friction themselves, as those from 'clock identify' do. The rod hangs down at zero. -->
<robot name="joint" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>
  <xacro:decoration name="bearing" parent="base_link">
    <visuals>
      <xacro:cylinder_visual name="stand" radius="0.025" length="0.12" xyz="0 0.035 0" rpy="${pi / 2} 0 0" colour="0.25 0.26 0.3 1"/>
      <xacro:box_visual name="stand" size="0.05 0.03 0.55" xyz="0 0.075 -0.275" colour="0.25 0.26 0.3 1"/>
      <xacro:box_visual name="stand" size="0.3 0.2 0.02" xyz="0 0.075 -0.56" colour="0.25 0.26 0.3 1"/>
    </visuals>
  </xacro:decoration>
  <link name="rod">
    <xacro:mass_properties mass="1" ixx="0.1" iyy="0.1" izz="0.1"/>
    <xacro:box_visual name="rod" size="0.03 0.03 0.5" xyz="0 0 -0.25" colour="0.9 0.0 0.08 1"/>
  </link>
  <joint name="joint" type="continuous">
    <parent link="base_link"/>
    <child link="rod"/>
    <axis xyz="0 1 0"/>
    <limit effort="1" velocity="10"/>
  </joint>
</robot>
