"""Training. `run.py` builds the parts, and `loop.py` says when each one acts."""
