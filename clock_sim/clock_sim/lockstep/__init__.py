"""Decides when a state goes out and which commands answer it. Nothing here imports ROS."""
