"""Runs logs through the simulator, and measures the difference."""
