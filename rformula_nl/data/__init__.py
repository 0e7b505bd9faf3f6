"""Convert containers and dtypes to the package's own column types."""
