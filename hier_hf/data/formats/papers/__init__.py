"""The file layouts of papers."""
