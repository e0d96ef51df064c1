"""What the simulator and the controller need alike to be ROS nodes. The maths imports none of it."""
