"""Fits a machine's figures to a log."""
