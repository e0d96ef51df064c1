"""The clock_controller node."""
