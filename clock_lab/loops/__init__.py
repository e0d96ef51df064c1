"""Linearises the feedback loops of an experiment, for any law, and finds their margins."""
