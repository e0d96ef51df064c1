"""Runs experiments with no ROS graph: one, a step at a time, or a grid of them."""
