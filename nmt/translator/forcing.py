"""Runs the network over a given translation (teacher forcing), to get its log-probability or its attention."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from nmt.backends.protocol import Backend
from nmt.errors import UserError
from nmt.stages.pipeline import Pipeline
from nmt.stages.stage import Segment
from nmt.symbols import END, SLOTS
from nmt.text.lines import composed, tidy
from nmt.tokenizer import Tokenizers
from nmt.translator.attention_map import AttentionMap, block_diagonal
from nmt.translator.decoding import force_all

if TYPE_CHECKING:
    from nmt.translator.translator import Translation

MAX_SCORED_SUBWORDS, MAX_MAPPED_SUBWORDS = 4096, 2048
T = TypeVar("T")


class TooLong(UserError):
    """Reports a text that is over the limit. `side` is 0 for a source or 1 for a target, and `index` is its place."""

    def __init__(self, side: int, index: int, limit: int, task: str) -> None:
        super().__init__(f"a text of over {limit:,} subwords cannot {task}. Split it into sentences.")
        self.side, self.index = side, index


@dataclass(frozen=True)
class ScoredTarget:
    """Holds the log-probability of a given target, and of each of its subwords."""

    log_prob: float
    pieces: list[str]
    """The subwords include the end symbol. A slot shows as the text that it stands for."""
    piece_log_probs: list[float]


class _Pair(NamedTuple):
    """Holds a segment that the network reads, and the target that it is made to write."""

    segment: Segment
    target_ids: list[int]
    target_subwords: list[str]

    def shown_target(self) -> list[str]:
        return _with_slots_filled(self.target_subwords, self.segment.text, self.segment.target_labels)


@dataclass(frozen=True)
class TeacherForcing:
    """Does the work of `Translator.score_pieces` and `Translator.attention_maps`."""

    backend: Backend
    tokenizers: Tokenizers
    pipeline: Pipeline

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[ScoredTarget]:
        """Scores each pair whole, without splitting it into sentences."""
        lines = [[self._whole_pair(source, target)] for source, target in _zipped(sources, targets)]
        self._check_lengths(lines, targets, MAX_SCORED_SUBWORDS, "be scored")
        results = force_all(self.backend, self.backend.log_probs, *self._ids(lines))
        return [
            ScoredTarget(float(log_probs.sum()), pair.shown_target(), log_probs.tolist())
            for (pair,), log_probs in zip(lines, results, strict=True)
        ]

    def attention_maps(self, texts: Sequence[str], translations: "Sequence[Translation | str]") -> list[AttentionMap]:
        """Returns a map for each text. A string is read whole, and a `Translation` in the segments that gave it."""
        lines = [
            [self._whole_pair(text, given)] if isinstance(given, str) else self._searched_pairs(text, given)
            for text, given in _zipped(texts, translations)
        ]
        self._check_lengths(lines, translations, MAX_MAPPED_SUBWORDS, "have its attention or alignment shown")
        weights = iter(force_all(self.backend, self.backend.attention, *self._ids(lines)))
        return [
            AttentionMap(
                [subword for pair in line for subword in self._shown_source(pair.segment)],
                [subword for pair in line for subword in pair.shown_target()],
                block_diagonal(list(islice(weights, len(line)))),
                (tidy(text), tidy(given) if isinstance(given, str) else given.text),
                self.pipeline.direction.languages,
            )
            for text, line, given in zip(texts, lines, translations, strict=True)
        ]

    def _whole_pair(self, source: str, target: str) -> _Pair:
        segment, target = self.pipeline.pair(tidy(source), tidy(composed(target, self.pipeline.normalize)))
        return _Pair(segment, self.tokenizers.target.encode([target])[0], self.tokenizers.target.spell(target))

    def _searched_pairs(self, text: str, translation: "Translation") -> list[_Pair]:
        """Splits what the search wrote at its end symbols, and pairs each part with the segment that it translates."""
        subwords, revised = translation.pieces, translation.revised
        segments = self.pipeline.enter(text).parts if revised is None else revised
        ids = [token for token in map(self.tokenizers.target.id_of, subwords) if token is not None]
        ends = [index + 1 for index, token in enumerate(ids) if token == END]
        if len(ends) != len(segments) or len(ids) != len(subwords):
            raise UserError("a translation is not one that this translator gave for its text. Pass it as a string.")
        return [
            _Pair(segment, ids[start:end], subwords[start:end])
            for segment, (start, end) in zip(segments, pairwise([0, *ends]), strict=True)
        ]

    def _shown_source(self, segment: Segment) -> list[str]:
        return _with_slots_filled(self.tokenizers.source.spell(segment.network_text), segment.text, segment.labels)

    def _ids(self, lines: Sequence[list[_Pair]]) -> tuple[list[list[int]], list[list[int]]]:
        pairs = [pair for line in lines for pair in line]
        sources = self.tokenizers.source.encode([pair.segment.network_text for pair in pairs])
        return sources, [pair.target_ids for pair in pairs]

    def _check_lengths(self, lines: Sequence[list[_Pair]], targets: Sequence[object], limit: int, task: str) -> None:
        for index, (line, target) in enumerate(zip(lines, targets, strict=True)):
            if sum(self.tokenizers.source.count(pair.segment.network_text) for pair in line) > limit:
                raise TooLong(0, index, limit, task)
            # Only a string needs the check, since the search's own output is bounded by its source.
            if isinstance(target, str) and len(line[0].target_ids) > limit:
                raise TooLong(1, index, limit, task)


def _zipped(sources: Sequence[str], targets: Sequence[T]) -> Iterable[tuple[str, T]]:
    if isinstance(targets, str):
        raise TypeError("expected a list of texts, not one string")
    if len(sources) != len(targets):
        raise UserError(f"there are {len(sources)} sources but {len(targets)} targets.")
    return zip(sources, targets, strict=True)


def _with_slots_filled(subwords: Sequence[str], source: str, labels: Sequence[str]) -> list[str]:
    """Replaces each slot by the text that it stands for. `labels` has those texts in the order of `source`'s slots."""
    unused = defaultdict(list)
    for slot, label in zip((character for character in source if character in SLOTS), labels, strict=False):
        unused[slot].append(label)
    return [unused[subword].pop(0) if unused[subword] else subword for subword in subwords]
