"""The saved form of a fitted protocol: JSON with a format version. A release opens every earlier format."""
