"""Trains a model.

To follow a run from its start to one step, read these in turn:

1. `run.py`: `train` and `fit`, which builds the model and all that trains it.
2. `setup.py`: how a new run's corpus is prepared (`preparation.py`), or a stopped run is resumed.
3. `phases.py`: which pairs are trained on. `batches.py` and `feed.py` make batches of them.
4. `loop.py`: `Loop.run`, which takes steps, validates and saves.
5. `update.py`: the forward pass (`loss.py`), the backward pass and the optimizer's step.
"""
