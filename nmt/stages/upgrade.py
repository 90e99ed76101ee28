"""Finishes the upgrade that `nmt.folder.upgrade` begins, with the steps that need the stages and read a corpus.

They are too slow for every load, and translating needs neither. Only exporting, fine-tuning and resuming take them.
"""

from dataclasses import replace

import numpy as np

from nmt.config.schema import Config
from nmt.corpus.splits import open_corpus
from nmt.folder.manifest import FORMAT_VERSION, Direction
from nmt.folder.model import COUNTERPARTS, MEMORY, STATISTICS
from nmt.folder.prepared import SAMPLE, VARIANTS, learnt_files
from nmt.folder.run import RunFolder
from nmt.folder.tensors import write_tensors
from nmt.stages.memory import StoredMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.stages.pipeline import load_memory, load_statistics
from nmt.stages.protection.counting import count_counterparts
from nmt.stages.protection.statistics import CorpusStatistics, repeated_words
from nmt.text.lines import tidy
from nmt.text.words import TOKEN, hashed, stem_hash


def load_complete_statistics(folder: RunFolder, direction: Direction) -> CorpusStatistics:
    """Loads the corpus statistics, and counts their repeated words if they were stored without, as before format 4.

    Where the training pairs are gone, as in an export, the vocabulary's words count, since anyone can read those.
    """
    statistics = load_statistics(folder, direction)
    if statistics.repeated:
        return statistics
    config, repeated = folder.config(), set[int]()
    has_sample = folder.prepared.has(SAMPLE, direction)
    if has_sample:
        repeated |= repeated_words(zip(*folder.prepared.held_out(SAMPLE, direction), strict=True))
    if config.training.init_from or not has_sample:
        words = TOKEN.findall(" ".join(subword for side in folder.tokenizers(config) for subword in side.pieces))
        repeated |= {*map(hashed, words), *map(stem_hash, words)}
    return replace(statistics, repeated=frozenset(repeated))


def stored_counterparts(folder: RunFolder, direction: Direction) -> dict[str, np.ndarray] | None:
    """Returns the arrays of the counterparts, which are counted now if a run was stored without them."""
    if folder.has(name := direction.file_name(COUNTERPARTS)):
        return folder.read(name, lambda arrays, _: arrays)
    if folder.prepared.has(SAMPLE, direction) and not folder.config().training.init_from:  # a parent's are not here
        return count_counterparts(zip(*folder.prepared.held_out(SAMPLE, direction), strict=True))
    return None


def write_upgrade(folder: RunFolder, config: Config) -> None:
    """Stores a run of an earlier format in today's. The manifest comes last, so an interrupted upgrade is repeated."""
    manifest, directions = folder.manifest(), folder.directions(config)
    if manifest.format_version == FORMAT_VERSION:
        return
    if not (folder.prepared.path / VARIANTS).exists():  # format 1 has no variants
        (folder.prepared.path / VARIANTS).touch()
    for direction in directions:
        if config.text.protect:
            statistics = load_complete_statistics(folder, direction)
            write_tensors(folder.path / direction.file_name(STATISTICS), *statistics.stored())
        if counterparts := stored_counterparts(folder, direction):
            write_tensors(folder.path / direction.file_name(COUNTERPARTS), counterparts)
        if memory := load_memory(folder, direction):
            write_tensors(
                folder.path / direction.file_name(MEMORY), _with_held_out_pairs(memory, config, direction).arrays()
            )
    manifest.format_version, manifest.directions = FORMAT_VERSION, directions
    manifest.digests = folder.digests(learnt_files(folder.path))
    folder.write_manifest(manifest)


def _with_held_out_pairs(memory: StoredMemory, config: Config, direction: Direction) -> StoredMemory:
    """Adds the pairs that were split off for validation and test, which a memory lacked before format 4."""
    with open_corpus(config.data, normalize=config.text.normalize) as corpus:
        pairs = corpus.approved_pairs(direction.languages)
        missing = (pair for pair in pairs if not memory.trained.written_as(tidy(pair[0])))
        return memory._replace(held_out=MemoryIndex.of(missing))
