"""From a pilot's arrays to a fitted model and its predictors."""
