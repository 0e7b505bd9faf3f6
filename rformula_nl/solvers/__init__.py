"""Estimation, on arrays and blocks of rows."""
