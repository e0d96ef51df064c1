<?xml version="1.0"?>
<!-- One motor on the minute hand turns the hour hand through 12:1. The gears that show it
     have no mass: 15 teeth drive 45 on a layshaft, whose 12 drive 48. -->
<robot name="geared" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <link name="base_link"/>
  <xacro:face/>
  <xacro:hand name="hour" follows="minute_joint" ratio="${1 / 12}"/>
  <xacro:hand name="minute"/>

  <xacro:property name="spacing" value="${0.0065 * (15 + 45) / 2}"/>
  <xacro:decoration name="minute_pinion" parent="minute_hand">
    <visuals><xacro:mesh_visual mesh="gear15" xyz="0 0 0.085" colour="0.9 0.35 0.3 1"/></visuals>
  </xacro:decoration>
  <xacro:decoration name="hour_wheel" parent="hour_hand">
    <visuals><xacro:mesh_visual mesh="gear48" xyz="0 0 0.092" colour="0.3 0.65 0.35 1"/></visuals>
  </xacro:decoration>
  <link name="layshaft">
    <!-- Each is turned so that a gap faces its partner's tooth at 12:00. -->
    <xacro:mesh_visual mesh="gear45" xyz="0 0 0.085" colour="0.85 0.65 0.15 1"/>
    <xacro:mesh_visual mesh="gear12" xyz="0 0 0.092" turn="${pi / 12}" colour="0.85 0.65 0.15 1"/>
  </link>
  <joint name="layshaft_joint" type="continuous">
    <parent link="bezel"/>
    <child link="layshaft"/>
    <origin xyz="0 ${-spacing} 0"/>
    <axis xyz="0 0 -1"/>
    <mimic joint="minute_joint" multiplier="${-15 / 45}"/>
    <decoration/>
  </joint>
  <xacro:decoration name="layshaft_pivot" parent="bezel">
    <visuals>
      <xacro:cylinder_visual name="pivot" radius="0.01" length="0.019" xyz="0 ${-spacing} 0.09"
          colour="0.08 0.08 0.08 1"/>
    </visuals>
  </xacro:decoration>
  <!-- MuJoCo refuses a moving link with no mass. -->
  <mujoco><compiler boundmass="1e-12" boundinertia="1e-12"/></mujoco>
</robot>
