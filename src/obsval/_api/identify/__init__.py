"""A model or a table as a question for `identify`, and its answers in the user's units."""
