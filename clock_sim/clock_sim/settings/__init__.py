"""The simulator's settings."""
