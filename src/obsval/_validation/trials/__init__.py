"""The size of a two-arm trial."""
