<?xml version="1.0"?>
<!-- An aluminium disc on the upright shaft of a small motor, like the benches of control courses.
     The motor's own figures are settings, in the servo scenario. -->
<robot name="servo" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:property name="mass" value="0.053"/>
  <xacro:property name="radius" value="0.0248"/>

  <link name="base_link">
    <xacro:box_visual name="housing" size="0.08 0.08 0.05" xyz="0 0 0.075" colour="0.6 0.63 0.68 1"/>
  </link>
  <link name="disc">
    <xacro:mass_properties mass="${mass}" ixx="${0.27 * mass * radius**2}"
        iyy="${0.27 * mass * radius**2}" izz="${0.5 * mass * radius**2}"/>
    <xacro:cylinder_visual name="disc" radius="${radius}" length="0.012" xyz="0 0 0" colour="0.85 0.1 0.1 1"/>
    <!-- A pointer, without which the ghost of the target would look just like the disc. -->
    <xacro:box_visual name="disc" size="0.03 0.003 0.003" xyz="0.039 0 0.006" colour="0.85 0.1 0.1 1"/>
  </link>
  <xacro:decoration name="disc_mark" parent="disc">
    <visuals>
      <xacro:box_visual name="disc_mark" size="0.02 0.003 0.001" xyz="0.014 0 0.0065" colour="1 1 1 1"/>
    </visuals>
  </xacro:decoration>
  <joint name="disc_joint" type="continuous">
    <parent link="base_link"/>
    <child link="disc"/>
    <origin xyz="0 0 0.108"/>
    <axis xyz="0 0 1"/>
    <limit effort="0.05" velocity="200"/>
  </joint>
</robot>
