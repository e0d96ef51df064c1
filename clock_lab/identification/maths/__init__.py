"""The inner loops of a fit. Plain functions, which the lab compiles."""
