"""From a Process, a protocol and a target to estimates with intervals; and the saved file."""
