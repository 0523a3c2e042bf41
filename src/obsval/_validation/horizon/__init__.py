"""A horizon that is longer than the pilot's records."""
