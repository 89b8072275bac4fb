"""Classes and answers with the hierarchical document transformer."""
