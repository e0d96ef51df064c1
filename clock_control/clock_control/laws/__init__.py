"""The built-in laws. Each file has the same form as a user's, and can be copied as a start."""
