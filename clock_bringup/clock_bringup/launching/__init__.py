"""What the launch files are made of. Only this package imports ROS 2's launch system."""
