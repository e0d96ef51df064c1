"""Runs experiments with no ROS graph."""
