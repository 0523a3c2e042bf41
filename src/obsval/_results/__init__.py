"""What the analyses return: plain data, which is all that a view needs."""
