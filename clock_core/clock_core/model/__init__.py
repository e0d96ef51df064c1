"""Reads the model that the `model` setting names: its URDF or xacro, packages and visuals."""
