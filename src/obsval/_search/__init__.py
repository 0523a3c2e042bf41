"""The best protocol among candidates, under constraints."""
