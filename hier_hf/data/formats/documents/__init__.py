"""The file layouts of documents."""
