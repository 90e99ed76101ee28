"""Holds the PyTorch back end, and what training shares with it: the device, batches and weights."""
