"""Conversation classification with the hierarchical utterance transformer."""
