"""Folds, bootstraps, scores and parallel work."""
