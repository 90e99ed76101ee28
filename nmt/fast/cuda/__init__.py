"""Holds the fast paths that run on a GPU."""
