<?xml version="1.0"?>
<!-- The parts that the bundled models are made of. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="hands" value="${xacro.load_yaml('../config/hands.yaml')}" lazy_eval="false"/>

  <xacro:macro name="weld" params="parent child xyz:='0 0 0'">
    <joint name="${child}_weld" type="fixed">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${xyz}"/>
    </joint>
  </xacro:macro>

  <!-- RViz gives all visuals of a link one colour, so each colour has a link of its own. -->
  <xacro:macro name="mesh_visual" params="mesh colour xyz:='0 0 0' turn:=0">
    <visual>
      <origin xyz="${xyz}" rpy="0 0 ${turn}"/>
      <geometry><mesh filename="package://clock_description/meshes/${mesh}.stl"/></geometry>
      <material name="${mesh}"><color rgba="${colour}"/></material>
    </visual>
  </xacro:macro>

  <xacro:macro name="box_visual" params="name size xyz colour">
    <visual>
      <origin xyz="${xyz}"/>
      <geometry><box size="${size}"/></geometry>
      <material name="${name}"><color rgba="${colour}"/></material>
    </visual>
  </xacro:macro>

  <xacro:macro name="cylinder_visual" params="name radius length xyz colour rpy:='0 0 0'">
    <visual>
      <origin xyz="${xyz}" rpy="${rpy}"/>
      <geometry><cylinder radius="${radius}" length="${length}"/></geometry>
      <material name="${name}"><color rgba="${colour}"/></material>
    </visual>
  </xacro:macro>

  <!-- A link that is only drawn: it has no mass, and plays no part in the machine. -->
  <xacro:macro name="decoration" params="name parent **visuals">
    <link name="${name}"><xacro:insert_block name="visuals"/></link>
    <joint name="${name}_weld" type="fixed">
      <parent link="${parent}"/>
      <child link="${name}"/>
      <decoration/>
    </joint>
  </xacro:macro>

  <xacro:macro name="mass_properties" params="mass ixx iyy izz xyz:='0 0 0'">
    <inertial>
      <origin xyz="${xyz}"/>
      <mass value="${mass}"/>
      <inertia ixx="${ixx}" iyy="${iyy}" izz="${izz}" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>

  <xacro:macro name="face" params="prefix:='' xyz:='0 0 0'">
    <link name="${prefix}bezel"><xacro:mesh_visual mesh="bezel" colour="0.45 0.27 0.12 1"/></link>
    <link name="${prefix}dial"><xacro:mesh_visual mesh="dial" colour="1 0.98 0.92 1"/></link>
    <link name="${prefix}marks"><xacro:mesh_visual mesh="marks" colour="0.08 0.08 0.08 1"/></link>
    <xacro:weld parent="base_link" child="${prefix}bezel" xyz="${xyz}"/>
    <xacro:weld parent="${prefix}bezel" child="${prefix}dial"/>
    <xacro:weld parent="${prefix}bezel" child="${prefix}marks"/>
  </xacro:macro>

  <!-- A clockwise joint on the bezel. With `follows`, that joint turns it through `ratio`. -->
  <xacro:macro name="arbor" params="name child prefix:='' follows:='' ratio:=1 xyz:='0 0 0' damping:=0">
    <joint name="${prefix}${name}_joint" type="continuous">
      <parent link="${prefix}bezel"/>
      <child link="${prefix}${child}"/>
      <origin xyz="${xyz}"/>
      <axis xyz="0 0 -1"/>
      <limit effort="0.1" velocity="10"/>
      <dynamics damping="${damping}" friction="0"/>
      <xacro:if value="${follows != ''}">
        <mimic joint="${prefix}${follows}" multiplier="${ratio}"/>
      </xacro:if>
    </joint>
  </xacro:macro>

  <!-- `load` scales the hand's mass and inertia. -->
  <xacro:macro name="hand" params="name prefix:='' follows:='' ratio:=1 load:=1">
    <xacro:property name="cad" value="${hands[name]}"/>
    <link name="${prefix}${name}_hand">
      <!-- As rounded, the CAD tensors have Ixx + Iyy < Izz, which no body can have. Ixx plays
           no part in the motion, so it is raised just enough. -->
      <xacro:mass_properties mass="${load * cad.mass}"
          xyz="${cad.centre[0]} ${cad.centre[1]} ${cad.centre[2]}"
          ixx="${load * max(cad.ixx, cad.izz - cad.iyy + 1e-6)}"
          iyy="${load * cad.iyy}" izz="${load * cad.izz}"/>
      <xacro:mesh_visual mesh="${name}_hand" colour="${cad.colour}"/>
    </link>
    <xacro:arbor name="${name}" child="${name}_hand" prefix="${prefix}" follows="${follows}" ratio="${ratio}"/>
    <link name="${prefix}${name}_tip"/>
    <xacro:weld parent="${prefix}${name}_hand" child="${prefix}${name}_tip"
        xyz="0 ${cad.outline.tip} ${cad.centre[2]}"/>
  </xacro:macro>
</robot>
