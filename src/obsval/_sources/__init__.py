"""What users hand to an analysis: a pilot, an assumed model, a protocol."""
