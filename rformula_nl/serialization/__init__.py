"""Model files: versioned JSON and arrays, without pickle."""
