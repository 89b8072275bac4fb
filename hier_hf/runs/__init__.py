"""Recipes, and the workflows behind the commands."""
