"""Scores translations against references: as a whole, and by length."""
