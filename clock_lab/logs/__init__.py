"""Reads recordings of real machines as traces."""
