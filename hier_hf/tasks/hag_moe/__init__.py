"""Aspect sentiment with HAG-MoE."""
