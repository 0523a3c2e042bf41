"""What `compare`, `design` and `pilot_size` share: options, folds, scores and warnings."""
