"""Runs the network over a translation that is given: for its log-probability, and for its attention."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple, TypeVar

from nmt.backends.protocol import Backend
from nmt.errors import UserError
from nmt.stages.pipeline import Pipeline
from nmt.stages.stage import Segment
from nmt.symbols import END, SLOTS
from nmt.text.lines import composed, tidy
from nmt.tokenizer import Tokenizers
from nmt.translator.attention_map import AttentionMap, block_diagonal
from nmt.translator.decoding import force_all
from nmt.translator.translation import Translation

MAX_SCORED_PIECES, MAX_MAPPED_PIECES = 4096, 2048
T = TypeVar("T")


class TooLong(UserError):
    def __init__(self, side: int, index: int, limit: int, task: str) -> None:
        super().__init__(f"a text of over {limit:,} pieces cannot {task}. Split it into sentences.")
        self.side, self.index = side, index


@dataclass(frozen=True)
class ScoredTarget:
    log_prob: float
    pieces: list[str]
    """With the end symbol. A slot shows as the text that it stands for."""
    piece_log_probs: list[float]


class _Part(NamedTuple):
    """What the network reads at one time, and what it writes for that."""

    source: Segment
    ids: list[int]
    pieces: list[str]

    @property
    def shown_pieces(self) -> list[str]:
        return _labelled(self.pieces, self.source.text, self.source.target_labels)


@dataclass(frozen=True)
class Forcing:
    backend: Backend
    tokenizers: Tokenizers
    pipeline: Pipeline

    def scored(self, sources: Sequence[str], targets: Sequence[str]) -> list[ScoredTarget]:
        lines = [[self._whole(*pair)] for pair in _paired(sources, targets)]
        self._check_lengths(lines, MAX_SCORED_PIECES, "be scored")
        found = force_all(self.backend, self.backend.log_probs, *self._ids(lines))
        return [
            ScoredTarget(float(log_probs.sum()), part.shown_pieces, log_probs.tolist())
            for (part,), log_probs in zip(lines, found, strict=True)
        ]

    def attention_maps(self, texts: Sequence[str], translations: Sequence[Translation | str]) -> list[AttentionMap]:
        lines = [
            [self._whole(text, given)] if isinstance(given, str) else self._as_written(text, given)
            for text, given in _paired(texts, translations)
        ]
        # A map grows with the square of its line. What the network wrote itself is bounded by its source.
        self._check_lengths(lines, MAX_MAPPED_PIECES, "have its attention or alignment shown", translations)
        weights = iter(force_all(self.backend, self.backend.attention, *self._ids(lines)))
        spell = self.tokenizers.source.spell
        return [
            AttentionMap(
                [piece for read, *_ in line for piece in _labelled(spell(read.network_text), read.text, read.labels)],
                [piece for part in line for piece in part.shown_pieces],
                block_diagonal(list(islice(weights, len(line)))),
                (tidy(text), tidy(given) if isinstance(given, str) else given.text),
                self.pipeline.direction.languages,
            )
            for text, line, given in zip(texts, lines, translations, strict=True)
        ]

    def _whole(self, source: str, target: str) -> _Part:
        segment, target = self.pipeline.pair(tidy(source), tidy(composed(target, self.pipeline.normalize)))
        return _Part(segment, self.tokenizers.target.encode([target])[0], self.tokenizers.target.spell(target))

    def _as_written(self, text: str, translation: Translation) -> list[_Part]:
        segments, pieces = self.pipeline.enter(text).parts, translation.pieces
        ids = [each for each in map(self.tokenizers.target.id_of, pieces) if each is not None]
        ends = [place + 1 for place, piece in enumerate(ids) if piece == END]
        if len(ends) != len(segments) or len(ids) != len(pieces):
            raise UserError("a translation is not one that this translator gave for its text. Pass it as a string.")
        return [
            _Part(segment, ids[start:end], pieces[start:end])
            for segment, (start, end) in zip(segments, pairwise([0, *ends]), strict=True)
        ]

    def _ids(self, lines: Sequence[list[_Part]]) -> tuple[list[list[int]], list[list[int]]]:
        parts = [part for line in lines for part in line]
        return self.tokenizers.source.encode([part.source.network_text for part in parts]), [part.ids for part in parts]

    def _check_lengths(
        self, lines: Sequence[list[_Part]], limit: int, task: str, targets: Sequence[object] = ()
    ) -> None:
        for index, line in enumerate(lines):
            if sum(self.tokenizers.source.count(part.source.network_text) for part in line) > limit:
                raise TooLong(0, index, limit, task)
            is_own = bool(targets) and isinstance(targets[index], Translation)
            if not is_own and len(line[0].ids) > limit:
                raise TooLong(1, index, limit, task)


def _paired(sources: Sequence[str], targets: Sequence[T]) -> Iterable[tuple[str, T]]:
    if isinstance(targets, str):
        raise TypeError("expected a list of texts, not one string")
    if len(sources) != len(targets):
        raise UserError(f"there are {len(sources)} sources but {len(targets)} targets.")
    return zip(sources, targets, strict=True)


def _labelled(pieces: Sequence[str], source: str, labels: Sequence[str]) -> list[str]:
    """Each slot gives way to what it stands for."""
    waiting: dict[str, list[str]] = {}
    for symbol, label in zip((each for each in source if each in SLOTS), labels, strict=False):
        waiting.setdefault(symbol, []).append(label)
    return [waiting[piece].pop(0) if waiting.get(piece) else piece for piece in pieces]
