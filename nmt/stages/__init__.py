"""Processes text before and after the network. Read `stage.py` first, and then `pipeline.py`."""
