"""The language pairs that a server offers, each with its translator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from babel import Locale

from nmt.config.schema import Languages
from nmt.corpus.directions import in_words
from nmt.errors import UserError
from nmt.folder.manifest import matching
from nmt.folder.model import ModelFolder
from nmt.languages import base_code, full_code
from nmt.log import log
from nmt.translator import Translator
from nmt.translator.resources import fault_in

_NO_LANGUAGE = "qaa"  # a code for private use


class Models:
    def __init__(self, translators: Sequence[Translator]) -> None:
        self._translators = translators
        self._directions = [each._pipeline.direction for each in translators]

    @classmethod
    def load(
        cls,
        paths: Sequence[Path],
        glossaries: Sequence[Path],
        memories: Sequence[Path],
        encoding: str | None,
        **options: Any,
    ) -> "Models":
        """`options` are those of `Translator.load`."""
        homes = _homes(paths)
        served = {file: _served_by(file, list(homes), encoding) for file in (*glossaries, *memories)}
        translators = []
        for languages, path in homes.items():
            terms = [file for file in glossaries if languages in served[file]]
            if len(terms) > 1:
                raise UserError(f"{terms[0]} and {terms[1]} are both glossaries for {in_words(languages)}. Join them.")
            own_glossary = terms[0] if terms else None
            own_memories = [file for file in memories if languages in served[file]]
            given: dict[str, Any] = {"glossary": own_glossary, "memory": own_memories, "encoding": encoding} | options
            translators.append(Translator.load(path, source_lang=languages[0], target_lang=languages[1], **given))
            log.info(
                f"{in_words(languages)}: " + ", ".join(map(str, filter(None, [path, own_glossary, *own_memories])))
            )
        return cls(translators)

    def find(self, source: str, target: str) -> Translator:
        """With `auto`, the source is the one language from which the target is offered."""
        found = matching(self._directions, None if source.lower() == "auto" else source, target)
        if len(found) != 1:
            problem = "name the source language" if found else "that pair of languages is not offered"
            raise UserError(
                f"{problem}. This server has {', '.join(in_words(each.languages) for each in self._directions)}."
            )
        return next(translator for translator in self._translators if translator._pipeline.direction is found[0])

    def languages(self) -> list[dict[str, Any]]:
        """A language that is only translated into is there too, with no targets."""
        targets: dict[str, list[str]] = {code: [] for each in self._directions for code in each.languages}
        for each in self._directions:
            targets[each.source_lang].append(each.target_lang)
        names = Locale("en").languages
        return [
            {"code": code, "name": names.get(base_code(code), code), "targets": own} for code, own in targets.items()
        ]


def _homes(paths: Sequence[Path]) -> dict[Languages, Path]:
    """The folder of each pair."""
    homes: dict[Languages, Path] = {}
    for path in paths:
        folder = ModelFolder(path)
        for own in (each.languages for each in folder.directions(folder.config()) if each.is_offered):
            for other in homes:
                if list(map(full_code, other)) == list(map(full_code, own)):
                    raise UserError(f"{homes[other]} and {path} both translate {in_words(own)}. Serve one of them.")
            homes[own] = path
    return homes


def _served_by(file: Path, pairs: Sequence[Languages], encoding: str | None) -> list[Languages]:
    """The pairs that a glossary or a memory names, or else the first. A file that names one refuses another target."""
    faults = {each: fault_in(file, each, encoding) for each in pairs}
    named = [each for each in pairs if not faults[each] and fault_in(file, (each[0], _NO_LANGUAGE), encoding)]
    if not named and any(faults.values()):
        raise UserError("\n".join(dict.fromkeys(str(each) for each in faults.values() if each)))
    return named or [pairs[0]]
