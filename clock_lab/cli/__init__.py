"""The `clock` command."""
