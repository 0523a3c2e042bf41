"""Whether the data at hand determine the value of a protocol that was never run."""
