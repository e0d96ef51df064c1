"""Every setting's declaration, and how values are parsed and checked."""
