<?xml version="1.0"?>
<!-- One balanced joint with placeholder figures, for scenarios that set inertia, gravity_torque
     and friction themselves, as those from 'clock identify' do. The rod hangs down at zero. -->
<robot name="joint" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>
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
