"""Linearises the plant and the feedback loops, for any law, and finds their margins."""
