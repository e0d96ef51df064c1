"""Fits a machine's parameters to a log."""
