"""The clock_sim node: integrates the plant and publishes joint states in lockstep."""
