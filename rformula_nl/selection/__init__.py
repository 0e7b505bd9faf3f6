"""Cross-validation, the bootstrap and subset selection."""
