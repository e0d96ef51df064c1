"""An experiment, the scenario that stores it, and the format of its trace."""
