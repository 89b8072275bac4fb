"""The file layouts of questions."""
