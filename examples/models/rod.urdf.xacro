<?xml version="1.0"?>
<!-- A uniform rod that hangs from one driven joint. Set its length with xacro.length:=0.6. -->
<robot name="rod" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="length" default="0.3"/>
  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="mass" value="0.5"/>
  <xacro:property name="across" value="${mass * length**2 / 12}"/>

  <link name="base"/>

  <link name="rod">
    <inertial>
      <origin xyz="0 0 ${-length / 2}"/>
      <mass value="${mass}"/>
      <inertia ixx="${across}" iyy="${across}" izz="2.5e-5" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 ${-length / 2}"/>
      <geometry><cylinder radius="0.01" length="${length}"/></geometry>
    </visual>
  </link>

  <joint name="pivot" type="revolute">
    <parent link="base"/>
    <child link="rod"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" effort="3" velocity="5"/>
    <dynamics damping="0.01"/>
  </joint>
</robot>
