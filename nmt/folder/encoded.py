"""Stores sentences as token ids in memory-mapped files, so that a corpus need not fit in memory."""

from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import numpy as np

from nmt.log import progress_bar
from nmt.tokenizer import Tokenizers

SIDES = ("source", "target")
_CHUNK_PAIRS = 10_000


def _id_type(vocabulary: int) -> str:
    return "<u2" if vocabulary <= 2**16 else "<u4"


def write_encoded(pairs: Iterable[tuple[str, str]], count: int, tokenizers: Tokenizers, folder: Path) -> None:
    """Tokenises `count` pairs, and appends their ids and lengths to the folder's files."""
    pairs = iter(pairs)
    with progress_bar("Tokenising", total=count, unit=" pairs", unit_scale=True) as bar:
        while chunk := list(islice(pairs, _CHUNK_PAIRS)):
            for side, tokenizer, texts in zip(SIDES, tokenizers, zip(*chunk, strict=True), strict=True):
                sentences = tokenizer.encode(texts)
                with (folder / f"{side}.ids").open("ab") as file:
                    file.write(np.fromiter(chain.from_iterable(sentences), _id_type(len(tokenizer))).tobytes())
                with (folder / f"{side}.lengths").open("ab") as file:
                    file.write(np.fromiter(map(len, sentences), "<i4").tobytes())
            bar.update(len(chunk))


class EncodedSide:
    """Holds one language of the training set. Every sentence ends with the end symbol."""

    def __init__(self, folder: Path, side: str, vocabulary: int) -> None:
        self.ids = np.memmap(folder / f"{side}.ids", _id_type(vocabulary), mode="r")
        self.lengths = np.fromfile(folder / f"{side}.lengths", "<i4")
        self._ends = np.cumsum(self.lengths, dtype=np.min_scalar_type(len(self.ids)))

    def lengths_before(self, separator: int | None) -> np.ndarray:
        """Returns the length that each sentence would have if it ended at the separator."""
        lengths = self.lengths.copy()
        if separator is not None:
            places = np.flatnonzero(self.ids == separator)
            places = places[self.ids[places - 1] != separator]  # a match from the background has two
            rows = self._ends.searchsorted(places, side="right")
            lengths[rows] -= self._ends[rows] - places - 1
        return lengths

    def take(self, sentences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ids of these sentences, one after another, and their lengths."""
        lengths = self.lengths[sentences].astype(np.int64)
        shifts = self._ends[sentences].astype(np.int64) - lengths.cumsum()
        return np.asarray(self.ids[np.repeat(shifts, lengths) + np.arange(lengths.sum())], np.int64), lengths


def encoded_sides(folder: Path, tokenizers: Tokenizers) -> tuple[EncodedSide, EncodedSide]:
    """Opens the source and the target side in a folder."""
    source, target = (EncodedSide(folder, side, len(each)) for side, each in zip(SIDES, tokenizers, strict=True))
    return source, target
