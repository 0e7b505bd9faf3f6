"""The evaluation of R expressions."""
