"""Attention: a score, a window and a selection, put together in `layer.py`."""
