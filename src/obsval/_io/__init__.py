"""Files, folders and frames as timed records."""
