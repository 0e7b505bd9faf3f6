"""Text and HTML output."""
