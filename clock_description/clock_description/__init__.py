"""The clock's URDF, meshes and CAD data, and the mechanics derived from a URDF."""
