"""Implements beam search and sampling. Both know a model only through the `Decoding` protocol in `beam.py`."""
