"""The file layouts of conversations."""
