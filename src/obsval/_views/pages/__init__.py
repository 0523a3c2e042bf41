"""A result as a figure and as a page of a report."""
