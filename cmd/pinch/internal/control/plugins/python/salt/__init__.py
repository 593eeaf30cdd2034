"""Stands in for the parts of Salt that trees import. Any other name imports too, and fails the call that uses it."""
