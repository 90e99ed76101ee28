"""Works out which translation directions a run has, from its corpora and `data.directions`."""

from nmt.config.schema import CorpusEntry, DataConfig, Languages
from nmt.errors import UserError
from nmt.languages import full_code


def in_words(languages: Languages) -> str:
    """Returns a direction as text for a message, such as `en to de`."""
    return f"{languages[0]} to {languages[1]}"


def reverse(languages: Languages) -> Languages:
    """Returns the opposite direction."""
    return languages[1], languages[0]


class Directions:
    """Lists a run's directions, with each language spelt as the config first spells it.

    `offered` are those that the model will translate. `back_translated` are those of them that have monolingual text in
    their target language. `trained` adds the opposite directions that back-translation needs. `taught` are those that
    a teacher translates: the main one, and any whose monolingual sources would otherwise go unused.
    """

    def __init__(self, data: DataConfig) -> None:
        self._data, self._spellings = data, dict[str, str]()
        main = self._spelt(data.source_lang), self._spelt(data.target_lang)
        written = sorted(dict.fromkeys(map(self.of, data.train)), key=lambda direction: direction != main)
        opposite = map(reverse, written) if data.directions == "both" else ()
        self.offered = list(dict.fromkeys([*written, *opposite]))
        self.back_translated = [way for way in self.offered if way[1] in map(self._spelt, data.monolingual or ())]
        self.trained = list(dict.fromkeys([*self.offered, *map(reverse, self.back_translated)]))
        with_text = set(map(self._spelt, data.monolingual or ())) - {target for _, target in self.back_translated}
        self.taught = [way for way in self.offered if data.teacher and (way == self.offered[0] or way[0] in with_text)]
        self._check(written)

    def of(self, entry: CorpusEntry) -> Languages:
        """Returns the direction in which a corpus entry is written."""
        source, target = self._data.languages_of(entry)
        return self._spelt(source), self._spelt(target)

    def serves(self, written: Languages, direction: Languages) -> bool:
        """Says whether a corpus that is written in one direction supplies training pairs for `direction`."""
        may_reverse = self._data.directions == "both" or direction not in self.offered
        return written == direction or (may_reverse and reverse(written) == direction)

    def split_by(self, languages: Languages) -> Languages:
        """Returns the two languages, led by the one whose sentences decide which pairs are held out.

        That is the language that occurs in more language pairs, so corpora that share their sentences hold out the same
        ones, whichever way they are written.
        """
        first = next(direction for direction in self.offered if direction in (languages, reverse(languages)))
        source, target = (sum(language in pair for pair in set(map(frozenset, self.offered))) for language in first)
        return first if source >= target else reverse(first)

    def _spelt(self, language: str) -> str:
        return self._spellings.setdefault(full_code(language), language)

    def _check(self, written: list[Languages]) -> None:
        data, pairs = self._data, ", ".join(map(in_words, self.offered))
        for split in ("valid", "test"):
            for languages in map(self.of, getattr(data, split) or ()):
                if languages not in self.offered:
                    raise UserError(
                        f"`data.{split}` has an entry from {in_words(languages)}, but the run learns only {pairs}. "
                        "Give the entry its own source_lang and target_lang."
                    )
        for language in data.monolingual or ():
            is_for_teacher = data.teacher and self._spelt(language) in (source for source, _ in self.offered)
            if not is_for_teacher and self._spelt(language) not in (target for _, target in self.offered):
                raise UserError(
                    f"`data.monolingual` has text in {language}, but the run learns {pairs}, and back-translation "
                    "needs text in a target language. Remove it, or give `data.directions: both` or a `data.teacher`."
                )
        for source, target in written if data.directions == "both" else self.back_translated:
            if source == target:
                raise UserError(
                    f"to learn both ways, the model must tell the sides apart, and both are {source}. "
                    "Give one of them another code, such as a private one from qaa to qtz."
                )
