"""The section-routed LED: summarising a paper by its structure."""
