"""Finds the repeated words of a model that was stored before those were counted."""

from dataclasses import replace

from nmt.folder.manifest import Direction
from nmt.folder.prepared import SAMPLE
from nmt.folder.run import RunFolder
from nmt.stages.pipeline import load_statistics
from nmt.stages.protection.statistics import CorpusStatistics, repeated_words
from nmt.text.words import TOKEN, hashed, stem_hash


def counted_statistics(folder: RunFolder, direction: Direction) -> CorpusStatistics:
    """Loads a model's habits, with their repeated words.

    Where the training pairs are gone, only the words of the vocabulary count, which it shows to anyone as it is.
    """
    statistics = load_statistics(folder, direction)
    if statistics.repeated is not None:
        return statistics
    config, repeated = folder.config(), set[int]()
    has_sample = folder.prepared.has(SAMPLE, direction)
    if has_sample:
        repeated |= repeated_words(zip(*folder.prepared.held_out(SAMPLE, direction), strict=True))
    if config.training.init_from or not has_sample:
        words = TOKEN.findall(" ".join(piece for side in folder.tokenizers(config) for piece in side.pieces))
        repeated |= {*map(hashed, words), *map(stem_hash, words)}
    return replace(statistics, repeated=frozenset(repeated))
