"""From a URDF to the machine that a run uses."""
