"""A study: its folds, the scores of protocols, the recommendation, and the sizes that follow."""
