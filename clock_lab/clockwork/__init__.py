"""Gear trains and the escapement."""
