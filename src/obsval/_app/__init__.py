"""The app: a local web page on top of the public functions."""
