"""From timed records to units, and their view on a grid."""
