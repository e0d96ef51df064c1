"""Step metrics, one sample at a time. Plain functions, which the lab compiles."""
