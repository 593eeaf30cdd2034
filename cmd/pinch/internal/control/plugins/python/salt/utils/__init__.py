"""Helpers that trees import from Salt."""
