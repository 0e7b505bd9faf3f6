"""From a formula and data to a frozen design."""
