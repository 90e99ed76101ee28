"""Builds a run's translation memory: its parent's pairs, and after them its own."""

from collections.abc import Iterator, Sequence

from nmt.config.schema import Languages
from nmt.corpus.splits import Corpus, TextPair
from nmt.stages.memory import StoredMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.text.lines import tidy


def build_memory(
    corpus: Corpus, languages: Languages, parent: StoredMemory | None, background: Sequence[TextPair] = ()
) -> StoredMemory:
    """Indexes every approved pair. A source that the run's own data has replaces the parent's pairs for it.

    The parent's background is kept too, beside the run's own.
    """
    parent = parent or StoredMemory(MemoryIndex.of([]), MemoryIndex.of([]))
    is_split_off = corpus.held_out_test(languages, with_given=False)
    is_scored = corpus.held_out_test(languages, with_given=True)
    new_sources = {tidy(source) for source, _ in corpus.approved_pairs(languages)} if len(parent.trained.sizes) else ()
    held_out = [pair for pair in parent.held_out.pairs() if tidy(pair[0]) not in new_sources]

    def trained() -> Iterator[TextPair]:
        """Streams the pairs to train with, and adds the few others to `held_out`."""
        inherited = (pair for pair in parent.trained.pairs() if tidy(pair[0]) not in new_sources)
        for pairs, is_held_out in ((inherited, is_scored), (corpus.approved_pairs(languages), is_split_off)):
            for pair in pairs:
                if is_held_out(pair):
                    held_out.append(pair)
                else:
                    yield pair

    index = MemoryIndex.of(trained())
    inherited = parent.background.pairs() if parent.background else ()
    # The later pair wins a tie, and the background is ranked best first.
    others = [pair for pair in dict.fromkeys([*inherited, *reversed(background)]) if tidy(pair[0]) not in new_sources]
    return StoredMemory(MemoryIndex.of(held_out), index, MemoryIndex.of(others) if others else None)
