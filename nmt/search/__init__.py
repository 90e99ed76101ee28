"""Beam search. It knows a model only through the `Decoding` protocol."""
