"""Loads a translator for each language pair that a server offers, and finds the one that a request asks for."""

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
from nmt.server.refusal import Refusal
from nmt.translator import Translator
from nmt.translator.resources import reading_error

_NO_LANGUAGE = "qaa"  # ISO 639 keeps this code for private use, so no file names it.


class Models:
    """Holds the server's translators. `options` are passed on to `Translator.load`."""

    def __init__(
        self,
        paths: Sequence[Path],
        glossaries: Sequence[Path],
        memories: Sequence[Path],
        encoding: str | None,
        **options: Any,
    ) -> None:
        folders = _folder_of_each_pair(paths)
        pairs_of = {file: _pairs_served_by(file, list(folders), encoding) for file in (*glossaries, *memories)}
        self._translators = []
        for pair, path in folders.items():
            terms = [file for file in glossaries if pair in pairs_of[file]]
            if len(terms) > 1:
                raise UserError(f"{terms[0]} and {terms[1]} are both glossaries for {in_words(pair)}. Join them.")
            memory = [file for file in memories if pair in pairs_of[file]]
            files: dict[str, Any] = {"glossary": terms[0] if terms else None, "memory": memory, "encoding": encoding}
            self._translators.append(
                Translator.load(path, source_lang=pair[0], target_lang=pair[1], **files, **options)
            )
            log.info(f"{in_words(pair)}: " + ", ".join(map(str, [path, *terms, *memory])))
        self._directions = [translator.direction for translator in self._translators]

    def find(self, source: str, target: str) -> Translator:
        """Returns the translator for a pair. The source may be `auto` if only one language leads to the target."""
        fitting = matching(self._directions, None if source.lower() == "auto" else source, target)
        if len(fitting) != 1:
            problem = "name the source language" if fitting else "that pair of languages is not offered"
            offered = ", ".join(in_words(direction.languages) for direction in self._directions)
            raise Refusal("unknown_pair", f"{problem}. This server has {offered}.")
        return self._translators[self._directions.index(fitting[0])]

    def languages(self) -> list[dict[str, Any]]:
        """Returns the answer to `/languages`. A language that is only translated into is listed with no targets."""
        targets: dict[str, list[str]] = {code: [] for direction in self._directions for code in direction.languages}
        for direction in self._directions:
            targets[direction.source_lang].append(direction.target_lang)
        names = Locale("en").languages
        return [{"code": code, "name": names.get(base_code(code), code), "targets": targets[code]} for code in targets]


def _folder_of_each_pair(paths: Sequence[Path]) -> dict[Languages, Path]:
    folders: dict[Languages, Path] = {}
    for path in paths:
        folder = ModelFolder(path)
        for pair in (direction.languages for direction in folder.directions(folder.config()) if direction.is_offered):
            for other in folders:
                if list(map(full_code, other)) == list(map(full_code, pair)):
                    raise UserError(f"{folders[other]} and {path} both translate {in_words(pair)}. Serve one of them.")
            folders[pair] = path
    return folders


def _pairs_served_by(file: Path, pairs: Sequence[Languages], encoding: str | None) -> list[Languages]:
    """Returns the language pairs that a glossary or a memory names, or the first pair if it names none."""
    errors = {pair: reading_error(file, pair, encoding) for pair in pairs}
    # A file names a pair if it can be read for that pair, but not for a made-up target language.
    named = [pair for pair in pairs if not errors[pair] and reading_error(file, (pair[0], _NO_LANGUAGE), encoding)]
    if not named and any(errors.values()):
        raise UserError("\n".join(dict.fromkeys(str(error) for error in errors.values() if error)))
    return named or [pairs[0]]
