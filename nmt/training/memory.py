"""Builds a run's translation memory: its parent's pairs, and after them its own."""

from collections.abc import Iterator, Sequence

from nmt.config.schema import Languages
from nmt.corpus.splits import Corpus, TextPair
from nmt.stages.memory import StoredMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.text.lines import tidy
from nmt.text.messages import NO_USAGE, usage_of


def build_memory(
    corpus: Corpus, languages: Languages, parent: StoredMemory | None, background: Sequence[TextPair] = ()
) -> StoredMemory:
    """Indexes every approved pair. A source that the run's own data has replaces the parent's pairs for it.

    With a context or a plural category, it replaces only those that have the same. The parent's background is
    kept too, beside the run's own.
    """
    parent = parent or StoredMemory(MemoryIndex.of([]), MemoryIndex.of([]))
    is_split_off = corpus.held_out_test(languages, with_given=False)
    is_scored = corpus.held_out_test(languages, with_given=True)
    own = corpus.approved_pairs(languages) if len(parent.trained.sizes) else ()
    new_sources = {(tidy(source), usage_of(source)) for source, _ in own}

    def stands(pair: TextPair) -> bool:
        return new_sources.isdisjoint((tidy(pair[0]), usage) for usage in (NO_USAGE, usage_of(pair[0])))

    held_out = list(filter(stands, parent.held_out.pairs()))

    def trained() -> Iterator[TextPair]:
        """Streams the pairs to train with, and adds the few others to `held_out`."""
        inherited = filter(stands, parent.trained.pairs())
        for pairs, is_held_out in ((inherited, is_scored), (corpus.approved_pairs(languages), is_split_off)):
            for pair in pairs:
                if is_held_out(pair):
                    held_out.append(pair)
                else:
                    yield pair

    index = MemoryIndex.of(trained())
    inherited = parent.background.pairs() if parent.background else ()
    # The later pair wins a tie, and the background is ranked best first.
    distinct = {(pair, usage_of(pair[0])): pair for pair in [*inherited, *reversed(background)]}
    others = [pair for pair in distinct.values() if stands(pair) and not is_scored(pair)]
    return StoredMemory(MemoryIndex.of(held_out), index, MemoryIndex.of(others) if others else None)
