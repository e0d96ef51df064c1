<?xml version="1.0"?>
<package format="3">
  <name>clock_sim</name>
  <version>0.3.0</version>
  <description>The clock_sim node: integrates the plant and publishes joint states in lockstep.</description>
  <maintainer email="maintainers@users.noreply.clocktestbed.example">Clock testbed maintainers</maintainer>
  <license>MIT</license>

  <exec_depend>clock_core</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
