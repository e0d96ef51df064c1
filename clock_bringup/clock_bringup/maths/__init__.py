"""What joins plant and controller, live and offline. Plain functions, which the lab compiles."""
