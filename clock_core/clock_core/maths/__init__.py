"""Equations that the plant and the laws share. Plain functions, which the lab compiles."""
