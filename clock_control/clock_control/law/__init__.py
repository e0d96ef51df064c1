"""Loads a law, runs it, and compiles it where that is sure to give Python's bits."""
