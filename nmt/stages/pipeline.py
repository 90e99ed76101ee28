"""A model's stages in their order. Training pairs pass through the same marking, so the network has met every form."""

from collections.abc import Sequence
from copy import copy

from nmt.config.schema import Config
from nmt.errors import UserError
from nmt.folder.manifest import Direction
from nmt.folder.model import MEMORY, STATISTICS, ModelFolder
from nmt.languages import base_code
from nmt.stages.glossary import Glossary
from nmt.stages.memory import StoredMemory, TranslationMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.stages.protection.formatting import Casing, keep_inline_formatting
from nmt.stages.protection.marking import SpanFinder
from nmt.stages.protection.slots import slot_match, slot_pair
from nmt.stages.protection.spans import Spans
from nmt.stages.protection.statistics import CorpusStatistics
from nmt.stages.quality import Checks, Confidence
from nmt.stages.segmentation import Cutting, LengthLimit, Sentences, copy_wordless, keep_outer_space
from nmt.stages.stage import Match, Passage, Segment, Stage, through
from nmt.tokenizer import Tokenizer

SPLIT_CHOICES = ("always", "long", "never")
_LONGEST_WHOLE = 4096  # pieces. Even `never` cuts a longer line, whose search would take hours
_UNSPACED_LANGUAGES = ("zh", "yue", "ja")


def network_pair(span_finder: SpanFinder | None, source: str, target: str, match: Match | None) -> tuple[Segment, str]:
    """A clean pair as the network learns it, and as `score` measures it."""
    match = match and Segment(source, (match,)).match
    if not span_finder:
        return Segment(source, (match,) if match else ()), target
    slotted, target, symbols = slot_pair(span_finder, source, target)
    match = match and slot_match(span_finder, match, slotted, symbols)
    matches = (match,) if match else ()
    labels = tuple(source[span.start : span.end] for span in symbols)
    return Segment(slotted, matches, labels=labels, target_labels=tuple(span.text for span in symbols)), target


def load_statistics(folder: ModelFolder, direction: Direction) -> CorpusStatistics:
    return folder.read(direction.own(STATISTICS), CorpusStatistics.from_stored)


def load_memory(folder: ModelFolder, direction: Direction) -> StoredMemory | None:
    return folder.read(direction.own(MEMORY), StoredMemory.from_stored) if "memory" in direction.stages else None


class Pipeline:
    def __init__(
        self,
        folder: ModelFolder,
        config: Config,
        direction: Direction,
        tokenizer: Tokenizer,
        split: str | None = None,
        glossary: Glossary | None = None,
        memories: Sequence[MemoryIndex] = (),
    ) -> None:
        self.direction, self.normalize = direction, config.text.normalize
        if split not in (None, *SPLIT_CHOICES):
            raise UserError(f"unknown split {split!r}. Use always, long or never.")
        if glossary and not config.text.protect:
            raise UserError(
                f"a glossary needs a model that was trained with `text.protect: true`, and {folder.path} was not. "
                "Train it again, or give whole sentences with --memory."
            )
        self._stored, self._glossary = load_memory(folder, direction), glossary
        self.span_finder = (
            SpanFinder(load_statistics(folder, direction), tokenizer, glossary) if config.text.protect else None
        )
        self._adapts = "matches" in direction.stages
        self._limit, self._split = LengthLimit(tokenizer, direction.longest_source), split or config.text.split
        self._use_memories([*(self._stored or ()), *memories])

    def without_held_out(self) -> "Pipeline":
        """Returns a copy whose memory lacks the pairs that were split off for validation and test."""
        if not (self._stored and self.memory):
            return self
        pipeline = copy(self)
        pipeline._use_memories([layer for layer in self.memory.layers if layer is not self._stored.held_out])
        return pipeline

    def _use_memories(self, layers: Sequence[MemoryIndex]) -> None:
        self.memory = TranslationMemory(layers, self._glossary) if layers else None
        self._stages = self._in_order(self._limit, self._split, self._glossary)
        # With matches, rating also gives warnings.
        self._unrated_stages = [each for each in self._stages if self._adapts or not isinstance(each, Confidence)]

    def _in_order(self, limit: LengthLimit, split: str, glossary: Glossary | None) -> list[Stage]:
        direction, memory, span_finder = self.direction, self.memory, self.span_finder
        source_lang, target_lang = map(base_code, direction.languages)
        space = "" if target_lang in _UNSPACED_LANGUAGES else " "
        look_up: list[Stage | None] = [
            memory.approved if memory else None,
            memory.attach_match if memory and self._adapts else None,
        ]
        stages: list[Stage | None] = [
            *look_up,
            keep_outer_space if "spacing" in direction.stages else None,
            Sentences(split, source_lang, limit, space, keeps_tags=bool(span_finder)),
            *look_up,
            copy_wordless if "wordless" in direction.stages else None,
            Confidence(
                span_finder.statistics.lexicon if span_finder else None,
                bool(memory) and self._adapts,
                direction.character_ratio,
            ),
            None if "unchecked" in direction.stages else Checks(direction.character_ratio),
            keep_inline_formatting if span_finder else None,
            Casing(span_finder.statistics, target_lang, glossary) if span_finder else None,
            Spans(span_finder) if span_finder else None,
            Cutting(limit if split != "never" else LengthLimit(limit.tokenizer, _LONGEST_WHOLE), space),
        ]
        return [stage for stage in stages if stage]

    def enter(self, text: str, is_rated: bool = True) -> Passage:
        return through(self._stages if is_rated else self._unrated_stages, Segment(text))

    def pair(self, source: str, target: str) -> tuple[Segment, str]:
        """Both sides as the network reads them."""
        match = self.memory.nearest(source, other_than_itself=True) if self.memory and self._adapts else None
        return network_pair(self.span_finder, source, target, match)
