<?xml version="1.0"?>
<package format="3">
  <name>clock_bringup</name>
  <version>0.3.0</version>
  <description>Launch files, scenarios and the wiring of the clock testbed.</description>
  <maintainer email="maintainers@users.noreply.clocktestbed.example">Clock testbed maintainers</maintainer>
  <license>MIT</license>

  <exec_depend>clock_control</exec_depend>
  <exec_depend>clock_core</exec_depend>
  <exec_depend>clock_sim</exec_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>robot_state_publisher</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
