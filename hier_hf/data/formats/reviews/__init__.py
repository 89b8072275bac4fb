"""The file layouts of reviews."""
