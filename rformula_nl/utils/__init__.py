"""Validation, messages, warnings, threads and array helpers."""
