"""Runs a Webots controller script, in lockstep over the same topics as any other controller."""
