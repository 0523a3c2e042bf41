"""From fits and folds to scores, intervals and warnings."""
