"""Holds the fast paths, which compute what `model/` does from the same weights. Start reading at `plan.py`."""
