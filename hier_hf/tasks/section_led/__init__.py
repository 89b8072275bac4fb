"""Summarising papers with the section-routed LED."""
