"""The steps from a URDF or xacro file to a Robot, which `clock_core.model.urdf` calls in turn."""
