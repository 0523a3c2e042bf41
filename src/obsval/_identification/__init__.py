"""What data from one protocol say about the value of another."""
