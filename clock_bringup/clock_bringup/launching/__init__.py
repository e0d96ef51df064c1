"""Starts an experiment's nodes: from a launch file, or in one process."""
