"""Says which training pairs are dropped, and why."""

from collections.abc import Iterable

from nmt.config.schema import DataConfig
from nmt.corpus.pairs import Pair

DROP_KEYS = {
    "too_long": "data.max_length",
    "length_ratio": "data.max_ratio",
    "copy": "data.drop_copies",
    "leak": "data.drop_leaks",
    "duplicate": "data.drop_duplicates",
}
"""The config key behind each reason that the user can choose."""


def sentence_length(text: str) -> int:
    """Returns a text's length in words. Ten bytes count as at least one, for scripts that have no spaces."""
    return max(text.count(" ") + 1, len(text.encode()) // 10) if text else 0


def is_copy(source: str, target: str) -> bool:
    """Says whether the target only repeats the source."""
    return bool(source) and source == target


class Cleaner:
    """Filters training pairs by their length and length ratio, and drops copies, leaks and duplicates."""

    def __init__(self, data: DataConfig, held_out: Iterable[tuple[str, str]], has_directions: bool) -> None:
        """With `has_directions`, either side of a pair may be a source, so both are checked for leaks."""
        self.data, self._sides = data, 2 if has_directions else 1
        self._held_out = {text.casefold() for pair in held_out for text in pair[: self._sides]}
        self._seen: set[int] = set()

    def drop_reason(self, pair: Pair) -> str | None:
        """Returns why a pair is dropped, or None if it is kept. A kept pair is remembered, to find duplicates."""
        data = self.data
        if pair.left_out:
            return pair.left_out
        if not pair.source or not pair.target:
            return "empty"
        if pair.is_ragged:
            return "extra_cells"
        if max(sentence_length(pair.source), sentence_length(pair.target)) > data.max_length:
            return "too_long"
        # The ten extra bytes keep the ratio mild for very short texts.
        shorter, longer = sorted((len(pair.source.encode()) + 10, len(pair.target.encode()) + 10))
        if longer > data.max_ratio * shorter:
            return "length_ratio"
        if data.drop_copies and is_copy(pair.source, pair.target):
            return "copy"
        if data.drop_leaks and any(text.casefold() in self._held_out for text in pair[:2][: self._sides]):
            return "leak"
        if data.drop_duplicates:
            if (key := hash((pair[:2], pair.usage))) in self._seen:
                return "duplicate"
            self._seen.add(key)
        return None
