"""The machine that a model and its settings describe, and its equations of motion."""
