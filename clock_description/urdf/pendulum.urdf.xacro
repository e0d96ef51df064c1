<?xml version="1.0"?>
<!-- A rotary (Furuta) pendulum: the servo's motor turns a level arm, and a rod swings freely about
     the arm's own length. The rod hangs down at zero, and is upright at 180°. Both are uniform rods.
     The pendulum scenario gives the arm its motor, and the rod none. -->
<robot name="pendulum" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:property name="arm_mass" value="0.095"/>
  <xacro:property name="arm_length" value="0.085"/>
  <xacro:property name="rod_mass" value="0.024"/>
  <xacro:property name="rod_length" value="0.129"/>

  <link name="base_link">
    <xacro:box_visual name="housing" size="0.1 0.1 0.14" xyz="0 0 0.07" colour="0.6 0.63 0.68 1"/>
  </link>
  <link name="arm">
    <xacro:mass_properties mass="${arm_mass}" xyz="${arm_length / 2} 0 0" ixx="1e-6"
        iyy="${arm_mass * arm_length**2 / 12}" izz="${arm_mass * arm_length**2 / 12}"/>
    <xacro:cylinder_visual name="hub" radius="0.012" length="0.02" xyz="0 0 0" colour="0.9 0.45 0.1 1"/>
    <xacro:cylinder_visual name="arm" radius="0.0035" length="${arm_length}" xyz="${arm_length / 2} 0 0"
        rpy="0 ${pi / 2} 0" colour="0.9 0.45 0.1 1"/>
  </link>
  <joint name="arm_joint" type="continuous">
    <parent link="base_link"/>
    <child link="arm"/>
    <origin xyz="0 0 0.15"/>
    <axis xyz="0 0 1"/>
    <limit effort="0.05" velocity="200"/>
    <dynamics damping="0.0003"/>
  </joint>

  <link name="rod">
    <xacro:mass_properties mass="${rod_mass}" xyz="0 0 ${-rod_length / 2}"
        ixx="${rod_mass * rod_length**2 / 12}" iyy="${rod_mass * rod_length**2 / 12}" izz="2e-7"/>
    <xacro:cylinder_visual name="rod" radius="0.0045" length="${rod_length}" xyz="0 0 ${-rod_length / 2}"
        colour="0.15 0.4 0.85 1"/>
  </link>
  <joint name="pendulum_joint" type="continuous">
    <parent link="arm"/>
    <child link="rod"/>
    <origin xyz="${arm_length} 0 0"/>
    <axis xyz="1 0 0"/>
    <limit effort="0.05" velocity="200"/>
    <dynamics damping="0.00002"/>
  </joint>
  <link name="rod_tip"/>
  <xacro:weld parent="rod" child="rod_tip" xyz="0 0 ${-rod_length}"/>
</robot>
