"""A trace, its metrics and its plot."""
