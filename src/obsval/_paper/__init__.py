"""The paper's experiments, written on the public API as a user would, and their downloads."""
