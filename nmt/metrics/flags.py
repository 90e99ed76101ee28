"""Measures how well the flags find the bad translations, and how often they fall on good ones."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from nmt.metrics.lines import ScoredLine

BAD_CHRF, GOOD_CHRF = 30, 70
"""A line is bad if its chrF is under the first, and good if it reaches the second."""


class Flagged(NamedTuple):
    """Counts some lines, those of them that are flagged, and those that have each warning."""

    lines: int
    flagged: int
    warnings: dict[str, int]

    @classmethod
    def of(cls, lines: Sequence[ScoredLine]) -> "Flagged":
        """Counts these lines."""
        warnings = Counter(warning for line in lines for warning in line.warnings)
        return cls(len(lines), sum(bool(line.warnings) for line in lines), dict(warnings.most_common()))

    def in_words(self, kind: str) -> str:
        """Returns words such as `75% of 40 bad lines`."""
        if not self.lines:
            return f"no {kind}s"
        return f"{self.flagged / self.lines:.0%} of {self.lines:,} {kind}{'' if self.lines == 1 else 's'}"


class FlagCounts(NamedTuple):
    """Holds the counts for a set's bad lines, its good lines and all its lines."""

    bad: Flagged
    good: Flagged
    all: Flagged

    @classmethod
    def of(cls, lines: Sequence[ScoredLine]) -> "FlagCounts":
        """Counts the lines that have a reference."""
        lines = [line for line in lines if line.has_reference]
        bad, good = [line for line in lines if line.chrf < BAD_CHRF], [line for line in lines if line.chrf >= GOOD_CHRF]
        return cls(Flagged.of(bad), Flagged.of(good), Flagged.of(lines))

    def as_json(self) -> dict[str, Any]:
        """Returns the `flags` of `nmt eval --json`."""
        return {name: counts._asdict() for name, counts in self._asdict().items()}

    def __str__(self) -> str:
        bad = f"{self.bad.in_words('bad line')} (chrF under {BAD_CHRF})"
        good = f"{self.good.in_words('good line')} ({GOOD_CHRF} or more)"
        return f"on {bad}, {good}, and {self.all.in_words('line')} in all"
