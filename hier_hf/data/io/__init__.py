"""Locations, bytes, tables and times. Nothing here knows a task."""
