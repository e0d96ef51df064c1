"""Launch files, scenarios and the wiring of the clock testbed."""
