"""The kinds of model term, and the columns that each contributes."""
