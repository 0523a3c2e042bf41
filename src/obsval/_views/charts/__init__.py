"""The charts that pages are made of. Each draws on a figure, or a part of one, that it is given."""
