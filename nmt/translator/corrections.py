"""Takes a translator's corrections. Each goes to the disk first, and then into the translation memory."""

from os import PathLike
from threading import Lock

from nmt.errors import UserError
from nmt.stages.pipeline import Pipeline
from nmt.text.lines import composed, tidy

MAX_CHARACTERS = 50_000  # on each side. Even with every character escaped, the pair then fits a line of a corpus


class Corrections:
    """Holds the corrections of one direction. With no file, they last as long as the process."""

    def __init__(self, pipeline: Pipeline, path: str | PathLike[str] | None = None) -> None:
        self._pipeline, self._languages, self._lock, self._file = pipeline, pipeline.direction.languages, Lock(), None
        if path is not None:
            from nmt.corpus.corrections_file import open_corrections  # imported late, as few commands need it

            self._file = open_corrections(path)
            for source, target in self._file.pairs(self._languages):
                pipeline.learn(composed(source, pipeline.normalize), composed(target, pipeline.normalize))

    def learn(self, source: str, target: str) -> None:
        """Adds a pair, in the place of an earlier correction of its source."""
        source, target = self._checked(source, "source"), self._checked(target, "translation")
        with self._lock:
            if self._file:
                self._file.put(self._languages, source, target, is_new=not self._has(source))
            self._pipeline.learn(source, target)

    def withdraw(self, source: str) -> bool:
        """Removes the correction of a source, and returns whether there was one."""
        source = self._checked(source, "source")
        with self._lock:
            if not self._has(source):
                return False
            if self._file:
                self._file.remove(self._languages, source)
            self._pipeline.corrections.remove(source)
            return True

    def _has(self, source: str) -> bool:
        return bool(self._pipeline.corrections.written_as(tidy(source)))

    def _checked(self, text: str, side: str) -> str:
        if not isinstance(text, str):
            raise TypeError(f"expected one string as the {side}")
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"a correction's {side} is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
        if not tidy(text):
            raise UserError(f"a correction needs text on both sides, and its {side} is blank.")
        return composed(str(text), self._pipeline.normalize)
