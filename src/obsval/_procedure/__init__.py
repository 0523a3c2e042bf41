"""Estimate, search, fit and recommend: what each fold reruns."""
