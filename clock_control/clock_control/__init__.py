"""Control laws, references and the clock_controller node."""
