"""Draws attention maps, training curves, scores by length and a sweep's results. None needs a screen."""
