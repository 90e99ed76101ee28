"""Scores translations line by line, and picks the worst for `nmt eval --worst`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nmt.log import printable
from nmt.metrics.scorer import Scorer
from nmt.text.lines import on_one_line


class ScoredLine(NamedTuple):
    """Holds one translation with its own chrF."""

    line: int
    chrf: float
    source: str | None
    text: str
    reference: str
    is_rated: bool = False
    """This is false for a translation from a file, whose confidence and warnings are not known."""
    confidence: float = 1.0
    warnings: tuple[str, ...] = ()

    @property
    def has_reference(self) -> bool:
        """Tells whether the chrF means anything, which it does not against a blank."""
        return bool(self.reference.strip())

    def as_json(self) -> dict[str, Any]:
        """Returns the fields that are known."""
        rating = {"confidence": self.confidence, "warnings": self.warnings} if self.is_rated else {}
        source = {} if self.source is None else {"source": self.source}
        return {"line": self.line, "chrf": self.chrf, **source, "text": self.text, "reference": self.reference} | rating

    def __str__(self) -> str:
        title = f"Line {self.line}: chrF {self.chrf:.1f}"
        if self.is_rated:
            title += f", confidence {self.confidence:.2f}, {', '.join(self.warnings or ['not flagged'])}"
        texts = {"Source:": self.source, "Translation:": self.text, "Reference:": self.reference}
        rows = (f"  {name:13}{printable(on_one_line(text))}" for name, text in texts.items() if text is not None)
        return "\n".join([title, *rows])


@dataclass(frozen=True)
class WorstLines:
    """Holds the lines with the lowest chrF, worst first."""

    lines: list[ScoredLine]

    @classmethod
    def of(cls, lines: Sequence[ScoredLine], count: int) -> "WorstLines":
        """Picks so many lines, or all if there are fewer."""
        return cls(sorted((line for line in lines if line.has_reference), key=lambda line: line.chrf)[:count])

    @classmethod
    def of_texts(cls, scorer: Scorer, sources: Sequence[str] | None, texts: Sequence[str], count: int) -> "WorstLines":
        """Scores a file's translations, and picks so many of them."""
        rows = enumerate(zip(scorer.sentence_chrfs(texts), texts, scorer.first_references, strict=True))
        lines = [
            ScoredLine(row + 1, chrf, sources[row] if sources else None, text, reference)
            for row, (chrf, text, reference) in rows
        ]
        return cls.of(lines, count)

    def as_json(self) -> dict[str, Any]:
        """Returns the field that `nmt eval --worst N --json` adds."""
        return {"worst": [line.as_json() for line in self.lines]}

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.lines))
