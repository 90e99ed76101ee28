"""Trains every combination of some settings over several seeds, and compares them."""
