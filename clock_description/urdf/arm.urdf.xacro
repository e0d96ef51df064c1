<?xml version="1.0"?>
<!-- A four-joint arm, stretched along +x at zero. The lengths (75, 388 and 298 mm) and the
     forearm's 0.7 kg are from Qin et al., Electric Machines and Control 21(12). All other masses,
     the limits and the uniform-rod inertias are assumed. -->
<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>
  <xacro:decoration name="stand" parent="base_link">
    <visuals>
      <xacro:cylinder_visual name="stand" radius="0.03" length="0.72" xyz="0 0 -0.4" colour="0.25 0.26 0.3 1"/>
      <xacro:cylinder_visual name="stand" radius="0.14" length="0.02" xyz="0 0 -0.75" colour="0.25 0.26 0.3 1"/>
    </visuals>
  </xacro:decoration>
  <xacro:decoration name="floor" parent="base_link">
    <visuals>
      <xacro:box_visual name="floor" size="1.2 0.9 0.02" xyz="0.2 0 -0.77" colour="0.8 0.78 0.72 1"/>
    </visuals>
  </xacro:decoration>

  <xacro:macro name="segment" params="name joint parent at axis length mass colour">
    <link name="${name}">
      <xacro:mass_properties mass="${mass}" xyz="${length / 2} 0 0" ixx="${mass * 0.03**2 / 2}"
          iyy="${mass * (3 * 0.03**2 + length**2) / 12}" izz="${mass * (3 * 0.03**2 + length**2) / 12}"/>
      <xacro:box_visual name="${name}" size="${length} 0.05 0.05" xyz="${length / 2} 0 0" colour="${colour}"/>
      <!-- A hub along the joint's axis. -->
      <xacro:cylinder_visual name="${name}" radius="0.04" length="${0.03 if axis == '1 0 0' else 0.08}" xyz="0 0 0"
          rpy="${pi / 2 if axis == '0 -1 0' else 0} ${pi / 2 if axis == '1 0 0' else 0} 0" colour="${colour}"/>
    </link>
    <joint name="${joint}" type="revolute">
      <parent link="${parent}"/>
      <child link="${name}"/>
      <origin xyz="${at} 0 0"/>
      <axis xyz="${axis}"/>
      <limit effort="40" velocity="3" lower="-2" upper="2"/>
    </joint>
  </xacro:macro>

  <xacro:segment name="shoulder" joint="shoulder_yaw" parent="base_link" at="0" axis="0 0 1"
      length="0.075" mass="0.8" colour="0.4 0.4 0.45 1"/>
  <xacro:segment name="upper_arm" joint="shoulder_pitch" parent="shoulder" at="0.075" axis="0 -1 0"
      length="0.194" mass="0.6" colour="0.9 0.45 0.1 1"/>
  <xacro:segment name="upper_arm_end" joint="upper_arm_roll" parent="upper_arm" at="0.194" axis="1 0 0"
      length="0.194" mass="0.6" colour="0.95 0.6 0.2 1"/>
  <xacro:segment name="forearm" joint="elbow" parent="upper_arm_end" at="0.194" axis="0 -1 0"
      length="0.298" mass="0.7" colour="0.2 0.45 0.85 1"/>
  <link name="tool"/>
  <xacro:weld parent="forearm" child="tool" xyz="0.298 0 0"/>
</robot>
