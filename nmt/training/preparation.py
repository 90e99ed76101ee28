"""Makes the prepared data of a corpus: the tokenizers, what the stages learn, the memory and the piece ids."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmt.config.schema import Config, Languages
from nmt.corpus.kinds import kinds_of
from nmt.corpus.splits import Corpus, TextPair
from nmt.folder.encoded import encoded_sides, write_encoded
from nmt.folder.manifest import Direction
from nmt.folder.model import MEMORY, PARENT_PAIRS, STATISTICS
from nmt.folder.prepared import (
    MONOLINGUAL,
    SAMPLE,
    VARIANTS,
    Block,
    Contents,
    write_lines,
    write_pairs,
    write_tokenizers,
)
from nmt.folder.tensors import write_tensors
from nmt.log import log
from nmt.stages.memory import StoredMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.stages.pipeline import network_pair
from nmt.stages.protection.augmentation import make_variants
from nmt.stages.protection.learning import learn_statistics
from nmt.stages.protection.marking import SpanFinder
from nmt.stages.protection.statistics import CorpusStatistics
from nmt.symbols import MATCH
from nmt.text.words import has_words
from nmt.tokenizer import Tokenizers
from nmt.training.memory import build_memory
from nmt.training.parent_pairs import ParentPairs, pairs_to_rehearse
from nmt.training.vocabulary import check_borrowed, grown_tokenizers, new_tokenizers

SAMPLE_PAIRS = 200_000
_KIND_SAMPLE = 2000
_FEW = 0.05  # of the pairs


class Inherited(NamedTuple):
    """From other models, or from the run itself when its prepared data is made again."""

    tokenizers: Tokenizers | None
    may_grow: bool
    statistics: Mapping[Languages, CorpusStatistics | None]
    memories: Mapping[Languages, StoredMemory | None]
    pairs: Mapping[Languages, ParentPairs]
    is_own: bool = False


def prepare(corpus: Corpus, config: Config, inherited: Inherited, folder: Path) -> Contents:
    """The encoded pairs stand direction by direction, and the variants of all come last."""
    trained = corpus.directions.trained
    is_sampled = {languages: sample_rows(corpus, languages) for languages in trained}
    samples = {each: list(compress(corpus.training_pairs(each), is_sampled[each])) for each in trained}
    tokenizers = inherited.tokenizers or new_tokenizers(corpus, samples, config)
    if inherited.may_grow:
        tokenizers = grown_tokenizers(tokenizers, corpus, samples, config)
    elif inherited.tokenizers and not inherited.is_own:
        check_borrowed(tokenizers, corpus, samples)
    write_tokenizers(folder, tokenizers)

    lessons, blocks, variant_rows = [], list[Block](), list[int]()
    for number, languages in enumerate(trained, start=1):
        direction = Direction(
            source_lang=languages[0],
            target_lang=languages[1],
            number=number,
            is_offered=languages in corpus.directions.offered,
        )
        lesson = _Lesson(corpus, config, direction, tokenizers.into(languages[1]), folder, samples[languages])
        variants = lesson.write(np.flatnonzero(is_sampled[languages]).tolist(), inherited)
        variant_rows += (sum(block.pairs for block in blocks) + row for row in variants)
        blocks += (
            Block(count, config.data.train[entry].weight or 1, number)
            for entry, count in corpus.counts(languages).items()
        )
        if lesson.rehearsed:
            share = min(1, config.training.rehearsal / len(inherited.pairs) / len(lesson.rehearsed))
            blocks.append(Block(len(lesson.rehearsed), share, number))
        lessons.append((lesson, variants))
    for lesson, variants in lessons:
        write_encoded(variants.values(), len(variants), lesson.tokenizers, folder)
    np.array(variant_rows, dtype="<i8").tofile(folder / VARIANTS)
    directions = [lesson.direction for lesson, _ in lessons]
    _measure_lengths(directions, blocks, tokenizers, folder)
    return Contents(directions, blocks)


def sample_rows(corpus: Corpus, languages: Languages) -> np.ndarray:
    """Which of a direction's pairs the tokenizer and the stages learn from."""
    pairs, most = sum(corpus.counts(languages).values()), SAMPLE_PAIRS / len(corpus.directions.trained)
    return np.random.default_rng(corpus.data.seed).random(pairs, np.float32) < most / pairs


@dataclass
class _Lesson:
    """One direction's part of the prepared data."""

    corpus: Corpus
    config: Config
    direction: Direction
    tokenizers: Tokenizers
    folder: Path
    sample: list[TextPair]
    rehearsed: list[TextPair] = field(default_factory=list)
    """These are the parent's pairs, which follow the run's own."""

    def write(self, rows: list[int], inherited: Inherited) -> dict[int, TextPair]:
        """All but the variants, which it returns by the rows of their pairs."""
        direction, corpus = self.direction, self.corpus
        write_pairs(self.folder, SAMPLE, self.sample, direction)
        if lines := corpus.monolingual.get(direction.languages):
            write_lines(self.folder / direction.own(MONOLINGUAL), lines)
        if parent_pairs := inherited.pairs.get(direction.languages):
            self._keep_parent_pairs(parent_pairs)
        span_finder, marked, variants = (
            self._write_statistics(inherited) if self.config.text.protect else (None, [], {})
        )
        memory = self._write_memory(inherited) if self.config.data.memory and direction.is_offered else None
        adapts = bool(memory) and MATCH in self.tokenizers.source.pieces
        if memory and not adapts:
            log.warning("with this tokenizer the model cannot learn to adapt matches, so only exact ones are used.")
        self._note_stages(bool(memory), adapts)
        known = dict(zip(rows, marked, strict=False))

        def taught() -> Iterator[TextPair]:
            for row, (source, target) in enumerate(chain(corpus.training_pairs(direction.languages), self.rehearsed)):
                match = memory.nearest(source, other_than_itself=True) if memory and adapts else None
                if row in known and not match:
                    yield known[row]
                else:
                    segment, target = network_pair(span_finder, source, target, match)
                    yield segment.network_text, target

        count = sum(corpus.counts(direction.languages).values()) + len(self.rehearsed)
        write_encoded(taught(), count, self.tokenizers, self.folder)
        return {rows[index]: variant for index, variant in variants.items()}

    def _write_statistics(self, inherited: Inherited) -> tuple[SpanFinder, list[TextPair], dict[int, TextPair]]:
        """Also gives the sample with its slots, and its variants."""
        tokenizer, old = self.tokenizers.source.tagging(""), inherited.statistics.get(self.direction.languages)
        statistics = old if old and inherited.is_own else learn_statistics(self.sample, tokenizer)
        statistics = old.extended(statistics) if old and not inherited.is_own else statistics
        span_finder = SpanFinder(statistics, tokenizer)
        pairs = [
            (each.text, target) for each, target in (network_pair(span_finder, *pair, None) for pair in self.sample)
        ]
        lexicon, variants = make_variants(pairs, self.config.data.seed)
        statistics = replace(statistics, lexicon=statistics.lexicon.extended(lexicon))
        write_tensors(self.folder / self.direction.own(STATISTICS), *statistics.stored())
        return span_finder, pairs, variants

    def _write_memory(self, inherited: Inherited) -> MemoryIndex:
        """Returns the part that training may see."""
        languages = self.direction.languages
        memory = build_memory(self.corpus, languages, inherited.memories.get(languages))
        write_tensors(self.folder / self.direction.own(MEMORY), memory.arrays())
        held_out, trained = (len(part.sizes) for part in memory)
        log.info(f"Memory: {trained + held_out:,} pairs, of which training and scoring leave out {held_out:,}")
        return memory.trained

    def _keep_parent_pairs(self, pairs: ParentPairs) -> None:
        write_tensors(self.folder / self.direction.own(PARENT_PAIRS), {}, pairs)
        if self.config.training.rehearsal:
            self.rehearsed = pairs_to_rehearse(self.corpus, self.direction, pairs["train"])
            log.info(
                f"Each epoch also draws from {len(self.rehearsed):,} of the parent's pairs (`training.rehearsal`)."
            )

    def _note_stages(self, has_memory: bool, adapts: bool) -> None:
        # In a corpus that spells out numbers, say, a line without words is there to be translated.
        sample = self.sample + self.rehearsed
        wordless = sum(source != target and not has_words(source) for source, target in sample)
        stages = {
            "spacing": True,
            "wordless": wordless <= _FEW * len(sample),
            "memory": has_memory,
            "matches": adapts,
            # In phones, say, a digit or a repeat is no sign of a fault.
            "unchecked": not self.config.text.protect and "text" not in kinds_of(sample[:_KIND_SAMPLE]),
        }
        self.direction.stages = [name for name, is_used in stages.items() if is_used]
        sources, targets = (sum(map(len, side)) for side in zip(*sample, strict=True))
        self.direction.character_ratio = targets / sources


def _measure_lengths(directions: list[Direction], blocks: list[Block], tokenizers: Tokenizers, folder: Path) -> None:
    source, target = encoded_sides(folder, tokenizers)
    has_matches = any("matches" in each.stages for each in directions)
    own_lengths, end = source.lengths_before(tokenizers.source.id_of(MATCH) if has_matches else None), 0
    for direction in directions:
        rows = slice(end, end := end + sum(block.pairs for block in blocks if block.direction == direction.number))
        direction.longest_source = int(own_lengths[rows].max())
        direction.length_ratio = min(100.0, float(target.lengths[rows].sum() / own_lengths[rows].sum()))
