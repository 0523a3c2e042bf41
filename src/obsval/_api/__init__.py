"""The functions that users call. They only compose the packages below."""
