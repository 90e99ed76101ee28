"""Puts sentences of token ids into one array."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from nmt.symbols import PAD


def pad(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Returns [B, longest], padded on the right, from the sentences' ids one after another and their lengths."""
    padded = np.full((len(lengths), lengths.max()), PAD, dtype=np.int64)
    padded[np.arange(lengths.max()) < lengths[:, None]] = ids
    return padded


def joined(sentences: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sentences' ids one after another, and their lengths."""
    return np.fromiter(chain.from_iterable(sentences), np.int64), np.array([len(ids) for ids in sentences])
