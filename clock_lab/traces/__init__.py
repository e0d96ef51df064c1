"""Traces and users' logs: reading, writing, scoring and plotting."""
