"""From a pilot's signal to a Process. Nothing here knows a target or a protocol."""
