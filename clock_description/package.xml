<?xml version="1.0"?>
<package format="3">
  <name>clock_description</name>
  <version>0.3.0</version>
  <description>The clock's URDF, meshes and CAD data.</description>
  <maintainer email="maintainers@users.noreply.clocktestbed.example">Clock testbed maintainers</maintainer>
  <license>MIT</license>

  <exec_depend>xacro</exec_depend>

  <test_depend>ament_index_python</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
