"""The fitting functions and their results."""
