"""The Pilot type and its readers."""
