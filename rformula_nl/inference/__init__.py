"""Inference from a fitted model: predictions, tests, intervals and diagnostics."""
