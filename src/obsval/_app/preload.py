"""Loads the library's functions, once, in the process that the workers are forked from."""

import obsval

FUNCTIONS = [getattr(obsval, name) for name in ("inspect", "prepare", "predict", "trial_size")]
