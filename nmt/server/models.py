"""Loads a translator for each language pair that a server offers, and finds the one that a request asks for."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from babel import Locale

from nmt.config.schema import Languages
from nmt.corpus.directions import in_words
from nmt.errors import UserError
from nmt.folder.manifest import Direction, matching
from nmt.folder.model import ModelFolder
from nmt.languages import base_code, full_code
from nmt.log import log
from nmt.server.language_codes import spellings, understood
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
        corrections: Path | None = None,
        **options: Any,
    ) -> None:
        folders = _folder_of_each_pair(paths)
        pairs_of = {file: _pairs_served_by(file, list(folders), encoding) for file in (*glossaries, *memories)}
        self.keeps_corrections, options = bool(corrections), options | {"corrections": corrections}
        self.translators, self._beam_sizes = [], []
        for pair, path in folders.items():
            terms = [file for file in glossaries if pair in pairs_of[file]]
            if len(terms) > 1:
                raise UserError(f"{terms[0]} and {terms[1]} are both glossaries for {in_words(pair)}. Join them.")
            memory = [file for file in memories if pair in pairs_of[file]]
            files: dict[str, Any] = {"glossary": terms[0] if terms else None, "memory": memory, "encoding": encoding}
            self.translators.append(Translator.load(path, source_lang=pair[0], target_lang=pair[1], **files, **options))
            self._beam_sizes.append(ModelFolder(path).config().decoding.beam_size)
            log.info(f"{in_words(pair)}: " + ", ".join(map(str, filter(None, [path, *terms, *memory, corrections]))))
        self._directions = [translator.direction for translator in self.translators]
        self.pairs = [direction.languages for direction in self._directions]
        self._codes = {code for pair in self.pairs for code in pair}
        self.spelt_pairs = [
            pair
            for direction in self._directions
            for pair in product(*map(spellings, direction.languages))
            if self._fitting(*pair) == [direction]
        ]
        """These are the pairs under every code that clients know them by, unless it would fit two of them."""

    def find(self, source: str, target: str) -> Translator:
        """Returns the translator for a pair. The source may be `auto` if only one language leads to the target."""
        fitting = self._fitting(source, target)
        if len(fitting) != 1:
            problem = "name the source language" if source.lower() == "auto" else "name the variety of the language"
            problem = problem if fitting else "that pair of languages is not offered"
            raise Refusal("unknown_pair", f"{problem}. This server has {', '.join(map(in_words, self.pairs))}.")
        return self.translators[self._directions.index(fitting[0])]

    def offers(self, source: str, target: str) -> bool:
        """Tells whether `find` has a translator for a pair."""
        return len(self._fitting(source, target)) == 1

    def beam_size(self, translator: Translator) -> int:
        """Returns the beam size in the config of a translator's model."""
        return self._beam_sizes[self.translators.index(translator)]

    def languages(self) -> list[dict[str, Any]]:
        """Returns the answer to `/languages`. A language that is only translated into is listed with no targets."""
        targets: dict[str, list[str]] = {code: [] for pair in [*self.pairs, *self.spelt_pairs] for code in pair}
        for source, target in dict.fromkeys([*self.pairs, *self.spelt_pairs]):
            targets[source].append(target)
        names = Locale("en").languages
        return [
            {"code": code, "name": names.get(base_code(code), code), "targets": targets[code]}
            | ({} if code in self._codes else {"alias": True})
            for code in targets
        ]

    def _fitting(self, source: str, target: str) -> list[Direction]:
        source, target = (code if code in self._codes else understood(code) for code in (source, target))
        return matching(self._directions, None if source.lower() == "auto" else source, target)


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
