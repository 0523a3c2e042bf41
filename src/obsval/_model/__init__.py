"""The mathematics of a protocol's value, on arrays."""
