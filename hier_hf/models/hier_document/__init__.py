"""The hierarchical document transformer: classifying long documents, and answering questions from them."""
