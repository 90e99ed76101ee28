"""Takes from a parent model the pairs that its child rehearses, and those that the child may be scored on.

Rehearsal, or mixed fine-tuning (Chu et al. 2017), keeps a few new pairs from making the model forget the old ones.
The child keeps these pairs in its own folder, so that it resumes without its parent.
"""

from collections.abc import Mapping
from random import Random

from nmt.config.schema import Languages
from nmt.corpus.cleaning import Cleaner
from nmt.corpus.pairs import Pair
from nmt.corpus.splits import HELD_OUT_SPLITS, Corpus, TextPair
from nmt.folder.manifest import Direction
from nmt.folder.model import PARENT_PAIRS
from nmt.folder.prepared import SAMPLE
from nmt.folder.run import RunFolder
from nmt.folder.warm_start import WarmStart
from nmt.stages.memory import StoredMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.stages.pipeline import load_memory
from nmt.text.lines import tidy
from nmt.text.messages import MessageUsage, usage_of, with_usage

ParentPairs = dict[str, list[TextPair]]
"""The pairs stand under `train`, `valid` and `test`."""
Memories = Mapping[Languages, StoredMemory | None]
_MOST_KEPT = 10_000


def inherited_memories(warm_start: WarmStart) -> Memories:
    """Loads the parent's memory for each direction that the run goes on with."""
    parent = warm_start.parent
    return {languages: load_memory(parent, each) for languages, each in warm_start.continued.items() if parent}


def inherited_pairs(warm_start: WarmStart, memories: Memories | None = None) -> dict[Languages, ParentPairs]:
    """Collects the parent's pairs for each such direction. `memories` are the parent's, if they are loaded already."""
    parent, memories = warm_start.parent, memories or inherited_memories(warm_start)
    return {key: _pairs_of(parent, each, memories[key]) for key, each in warm_start.continued.items() if parent}


def _pairs_of(parent: RunFolder, direction: Direction, memory: StoredMemory | None) -> ParentPairs:
    """Collects a sample of the pairs that a model trained on, and the held-out pairs that it did not."""

    def prepared(name: str) -> list[TextPair]:
        has_set = parent.prepared.has(name, direction)
        return list(zip(*parent.prepared.held_out(name, direction), strict=True)) if has_set else []

    held_out = {split: prepared(split) for split in HELD_OUT_SPLITS}
    if memory:
        train = _tidy_pairs(memory.trained)
        if not any(held_out.values()):  # an export has its held-out pairs in the memory alone
            unseen = sorted(_tidy_pairs(memory.held_out))
            held_out = {"valid": unseen[::2], "test": unseen[1::2]}
    else:
        train = prepared(SAMPLE) + kept_parent_pairs(parent, direction).get("train", [])
    trained = {source.casefold() for source, _ in train}
    held_out = {
        split: [pair for pair in pairs if pair[0].casefold() not in trained] for split, pairs in held_out.items()
    }
    return {"train": Random(0).sample(train, min(len(train), _MOST_KEPT))} | held_out


def kept_parent_pairs(folder: RunFolder, direction: Direction) -> ParentPairs:
    """Reads what a run has kept of its own parent's pairs."""

    def as_pairs(_: object, note: object) -> ParentPairs:
        rows = dict(note).items()  # type: ignore[call-overload]
        return {split: [(with_usage(row[0], MessageUsage(*row[2:])), row[1]) for row in pairs] for split, pairs in rows}

    name = direction.file_name(PARENT_PAIRS)
    return folder.read(name, as_pairs) if (folder.path / name).exists() else {}


def pairs_to_rehearse(corpus: Corpus, direction: Direction, pairs: list[TextPair]) -> list[TextPair]:
    """Returns the parent's pairs without those that the run's own data corrects, holds out or would drop."""
    corrected = {source for source, _ in pairs}.intersection(
        source for source, _ in corpus.training_pairs(direction.languages)
    )
    is_held_out = corpus.held_out_test(direction.languages, with_given=True)
    cleaner = Cleaner(corpus.data, [], has_directions=False)
    return [
        pair
        for pair in pairs
        if pair[0] not in corrected and not is_held_out(pair) and not cleaner.drop_reason(Pair(*pair, line=0))
    ]


def _tidy_pairs(index: MemoryIndex) -> list[TextPair]:
    return [(with_usage(tidy(source), usage_of(source)), tidy(target)) for source, target in index.pairs()]
