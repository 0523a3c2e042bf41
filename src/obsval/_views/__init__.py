"""Results as text, JSON, tables, plots and HTML."""
