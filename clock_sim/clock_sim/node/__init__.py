"""The clock_sim node."""
