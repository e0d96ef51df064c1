"""Compiles a law with Numba, where that is sure to give the same bits as Python."""
