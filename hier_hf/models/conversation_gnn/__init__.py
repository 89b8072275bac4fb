"""The hierarchical conversation GNN: which earlier messages matter."""
