"""The plant: its solvers and sensors, which the node runs and the lab compiles."""
