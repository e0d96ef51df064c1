"""What the simulator and the controller share: settings, models, mechanics and ROS plumbing."""
