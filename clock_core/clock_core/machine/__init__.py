"""The machine that a model and its settings describe: bodies, coordinates and equations of motion."""
