"""From the options of `design` to the space that it searches."""
