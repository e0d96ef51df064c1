"""What the simulator and the controller need alike to be ROS nodes. The maths uses none of it."""
