"""Compiles the maths with Numba. Nothing here imports Numba until something is compiled."""
