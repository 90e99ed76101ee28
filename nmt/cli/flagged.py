"""Counts the lines that got warnings, for the summary with which `translate` ends."""

from collections import Counter
from collections.abc import Sequence

_MAX_LINES_NAMED = 10


class FlaggedLines:
    """Counts translations and their warnings. `unit` is what the summary calls them, such as `lines`."""

    def __init__(self, unit: str) -> None:
        self.unit, self.total, self.flagged = unit, 0, 0
        self.warnings: Counter[str] = Counter()
        self.first_lines: list[int] = []

    def add(self, line: int, warnings: Sequence[str]) -> None:
        """Counts one translation, given its line number and its warnings."""
        self.total += 1
        if warnings:
            self.flagged += 1
            self.warnings.update(warnings)
            self.first_lines = [*self.first_lines, line][:_MAX_LINES_NAMED]

    def __str__(self) -> str:
        count = f"{self.flagged:,} of {self.total:,} {self.unit} flagged"
        if not self.flagged:
            return f"{count}."
        warnings = ", ".join(f"{number:,} {warning}" for warning, number in self.warnings.most_common())
        lines = ", ".join(map(str, self.first_lines)) + (", ..." if self.flagged > _MAX_LINES_NAMED else "")
        return f"{count} ({warnings}): line {lines}"
