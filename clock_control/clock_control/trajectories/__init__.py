"""Trajectories from a file, a topic or an action, which all fill the same table."""
