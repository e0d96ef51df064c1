"""The plant. Plain functions, which the node runs and the lab compiles."""
