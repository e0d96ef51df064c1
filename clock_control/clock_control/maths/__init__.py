"""One period of the controller. Plain functions, which the node runs and the lab compiles."""
