"""Puts a model's stages in their order. `stage.py` says what a stage is.

A line goes down the left column, and its translation comes back up the right one:

                 Hello. TOM HOLDS 2.5 <b>RED</b> KITES.       Hallo. TOM HÄLT 2,5 <b>ROTE</b> DRACHEN.
    Sentences    Hello. | TOM HOLDS 2.5 <b>RED</b> KITES.     Hallo. | TOM HÄLT 2,5 <b>ROTE</b> DRACHEN.
    Casing       Hello. | Tom holds 2.5 <b>red</b> kites.     Hallo. | Tom hält 2,5 <b>rote</b> Drachen.
    Spans        Hello. | ⓵ holds ⓶ red kites.  → network →   Hallo. | ⓵ hält ⓶ rote Drachen.

These are three of the stages, and `Pipeline._ordered_stages` lists them all. The first ones ask the memory and cut the
line into sentences. The last ones hide from the network what it would garble. `Checks` stands between the two, and so
compares each sentence with its finished translation.

The tags are shown here as a plain line spells them. The stages get them beside the prose (see `text/codes.py`).
Training pairs get their slots from the same `SpanFinder`, in `network_pair`, so the network has learnt to copy them.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial

from nmt.config.schema import Config
from nmt.corpus.plurals import CATEGORIES
from nmt.errors import UserError
from nmt.folder.manifest import Direction
from nmt.folder.model import COUNTERPARTS, MEMORY, STATISTICS, ModelFolder
from nmt.languages import base_code
from nmt.stages.counterparts import Counterparts
from nmt.stages.examples import ExampleEncoder
from nmt.stages.glossary import Glossary
from nmt.stages.growing_index import GrowingIndex
from nmt.stages.markup import Blocks, read_escapes, spell_codes
from nmt.stages.memory import StoredMemory, TranslationMemory
from nmt.stages.memory_index import PairIndex
from nmt.stages.messages import Choices, keep_access_key, keep_columns
from nmt.stages.prefix import Prefix
from nmt.stages.protection.formatting import Casing, keep_inline_formatting
from nmt.stages.protection.marking import SpanFinder
from nmt.stages.protection.slots import slot_match, slot_pair
from nmt.stages.protection.spans import Spans, slot_prefix
from nmt.stages.protection.statistics import CorpusStatistics
from nmt.stages.protection.surroundings import LastSign
from nmt.stages.protection.terms import Terms
from nmt.stages.quality import Checks, Confidence
from nmt.stages.segmentation import Cutting, LengthLimit, Sentences, copy_wordless, keep_outer_space
from nmt.stages.stage import Match, Passage, Segment, Stage, through
from nmt.symbols import category_tag
from nmt.text.inline import parsed
from nmt.text.messages import usage_of
from nmt.tokenizer import Tokenizer, Tokenizers

SPLIT_CHOICES = ("always", "long", "never")
_MAX_UNSPLIT_TOKENS = 4096  # even `never` cuts a longer line, whose search would take hours
_KEPT_EXAMPLES = 1 << 16  # of pairs that are stored without one
_UNSPACED_LANGUAGES = ("zh", "yue", "ja")


class Pipeline:
    """Holds the stages of one direction of a model."""

    def __init__(
        self,
        folder: ModelFolder,
        config: Config,
        direction: Direction,
        tokenizers: Tokenizers,
        split: str | None = None,
        glossary: Glossary | None = None,
        memories: Sequence[PairIndex] = (),
    ) -> None:
        if split not in (None, *SPLIT_CHOICES):
            raise UserError(f"unknown split {split!r}. Use always, long or never.")
        if glossary and not config.text.protect:
            raise UserError(
                f"a glossary needs a model that was trained with `text.protect: true`, and {folder.path} was not. "
                "Train it again, or give whole sentences with --memory."
            )
        self.direction, self.normalize, self._glossary = direction, config.text.normalize, glossary
        self._stored_memory = load_memory(folder, direction)
        statistics = load_statistics(folder, direction) if config.text.protect else None
        language, tokenizer = base_code(direction.source_lang), tokenizers.source
        self.span_finder = SpanFinder(statistics, tokenizer, language, glossary) if statistics else None
        self._encode = lru_cache(_KEPT_EXAMPLES)(example_encoder(statistics, tokenizers, direction))
        self.is_public = bool(folder.manifest().origin)  # it was imported, or descends from a model that was
        self.counterparts = load_counterparts(folder, direction, statistics, tokenizer)
        self._reads_matches = "matches" in direction.stages
        self._limit, self._split = LengthLimit(tokenizer, direction.longest_source), split or config.text.split
        space = "" if base_code(direction.target_lang) in _UNSPACED_LANGUAGES else " "
        self.sentences = Sentences(self._split, language, self._limit, space, statistics)
        self.corrections = GrowingIndex()
        self._use_memories([*(self._stored_memory.approved if self._stored_memory else ()), *memories])

    def enter(self, text: str | Segment, is_rated: bool = True, prefix: str = "") -> Passage:
        """Returns the segments that the network must translate for a line, and the function that finishes them.

        Estimating the confidence takes time, which `is_rated=False` saves. No line is then `doubtful`.
        """
        if isinstance(text, str):
            line = parsed(str(text))
            text = Segment(line.text, marks=line.marks, usage=usage_of(text))
        if prefix:
            text = replace(text, prefix=Prefix(prefix, base_code(self.direction.target_lang)))
        return through(self._stages if is_rated else self._unrated_stages, text)

    def pair(self, source: str, target: str, with_corrections: bool = True) -> tuple[Segment, str]:
        """Returns both sides of a pair as the network would read them in training."""
        memory = self.memory if with_corrections or not self.memory else replace(self.memory, layers=self._memories)
        match = memory.nearest(source, other_than_itself=True) if memory and self._reads_matches else None
        return network_pair(self.span_finder, source, target, match)

    def learn(self, source: str, target: str) -> None:
        """Adds a correction, which wins over every other pair. Only one thread may call this at a time."""
        self.corrections.add(source, target)
        if not self.memory:
            self._use_memories([])

    def without_held_out(self) -> "Pipeline":
        """Returns a copy whose memory lacks the pairs that were split off for validation and test."""
        if not self._stored_memory:
            return self
        pipeline = copy(self)
        pipeline._use_memories([layer for layer in self._memories if layer is not self._stored_memory.held_out])
        return pipeline

    def _use_memories(self, memories: Sequence[PairIndex]) -> None:
        self._memories: Sequence[PairIndex] = memories
        layers = [*memories, self.corrections] if memories or self.corrections else []
        background = self._stored_memory.background if self._stored_memory else None
        known = frozenset(name for name in CATEGORIES if self._limit.tokenizer.id_of(category_tag(name)))
        target_lang = self.direction.target_lang
        self.memory = (
            TranslationMemory(layers, self._glossary, background, target_lang, known, self._encode) if layers else None
        )
        self._stages = self._ordered_stages()
        self._unrated_stages = [stage for stage in self._stages if not isinstance(stage, Confidence)]

    def _ordered_stages(self) -> list[Stage]:
        """Lists the stages that this model uses, from the one that sees the line to the one next to the network."""
        direction, memory, span_finder = self.direction, self.memory, self.span_finder
        source_lang, target_lang = map(base_code, direction.languages)
        statistics = span_finder.statistics if span_finder else None
        lexicon = statistics.lexicon if statistics else None
        cut_limit = LengthLimit(self._limit.tokenizer, _MAX_UNSPLIT_TOKENS) if self._split == "never" else self._limit
        attach_match = memory.attach_match if memory and self._reads_matches else None
        look_up: list[Stage | None] = [memory.approved if memory else None, attach_match]
        stages: list[Stage | None] = [
            *look_up,  # for the whole line
            Choices(target_lang),
            keep_columns,
            Blocks(self._split),
            keep_outer_space if "spacing" in direction.stages else None,
            partial(read_escapes, only_spaces=True) if span_finder else None,  # the memory has the others as spelt
            self.sentences,
            partial(keep_access_key, statistics) if statistics else None,
            *look_up,  # for each sentence
            self.corrections.attach if memory else None,
            copy_wordless if "wordless" in direction.stages else None,
            read_escapes if span_finder else spell_codes,
            Confidence(lexicon, bool(attach_match), direction.character_ratio, direction.calibration),
            None if "unchecked" in direction.stages else Checks(direction.character_ratio, source_lang == target_lang),
            memory.agree if memory else None,
            keep_inline_formatting if span_finder else None,
            Casing(span_finder.statistics, target_lang, self._glossary) if span_finder else None,
            LastSign(span_finder) if span_finder else None,
            (Terms(span_finder, self._glossary) if self._glossary else Spans(span_finder)) if span_finder else None,
            Cutting(cut_limit, self.sentences.space),
            slot_prefix if span_finder else None,
        ]
        return [stage for stage in stages if stage]


def network_pair(span_finder: SpanFinder | None, source: str, target: str, match: Match | None) -> tuple[Segment, str]:
    """Returns a clean pair as the network learns it and as `score` measures it: with slots, and with its match."""
    segment = Segment(source, (match,) if match else (), usage=usage_of(source))
    match = segment.match  # None if it is not similar enough
    if not span_finder:
        return segment if match else segment.having(matches=()), target
    slotted, target, slots = slot_pair(span_finder, source, target)
    match = match and slot_match(span_finder, match, slotted, slots)
    labels, target_labels = tuple(source[span.start : span.end] for span in slots), tuple(span.text for span in slots)
    matches = (match,) if match else ()
    return segment.having(text=slotted, matches=matches, labels=labels, target_labels=target_labels), target


def example_encoder(
    statistics: CorpusStatistics | None, tokenizers: Tokenizers, direction: Direction
) -> ExampleEncoder:
    """Returns the encoder of a direction's examples, which no glossary changes, so that they can be stored."""
    language = base_code(direction.source_lang)
    span_finder = SpanFinder(statistics, tokenizers.source.tagging(), language) if statistics else None
    return ExampleEncoder(span_finder, tokenizers.target)


def load_statistics(folder: ModelFolder, direction: Direction) -> CorpusStatistics:
    """Reads a direction's corpus statistics from its model folder."""
    return folder.read(direction.file_name(STATISTICS), CorpusStatistics.from_stored)


def load_counterparts(
    folder: ModelFolder, direction: Direction, statistics: CorpusStatistics | None, tokenizer: Tokenizer
) -> Counterparts | None:
    """Reads a direction's counterparts, unless its text has no words to check.

    The lexicon stands in where they were never counted, and adds to them where a public model knows far more words.
    """
    if "unchecked" in direction.stages:
        return None
    name, lexicon = direction.file_name(COUNTERPARTS), statistics.lexicon if statistics else None
    if not folder.has(name):
        return Counterparts.of({}, lexicon, tokenizer.pieces)
    lexicon = lexicon if folder.manifest().origin else None
    return folder.read(name, lambda arrays, _: Counterparts.of(arrays, lexicon, tokenizer.pieces))


def load_memory(folder: ModelFolder, direction: Direction) -> StoredMemory | None:
    """Reads a direction's translation memory from its model folder, if it has one."""
    return folder.read(direction.file_name(MEMORY), StoredMemory.from_stored) if "memory" in direction.stages else None
