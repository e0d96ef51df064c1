"""What a joint should follow. Plain functions, which the node runs and the lab compiles."""
