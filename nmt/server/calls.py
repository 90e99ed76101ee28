"""Defines a route as a plain function, and what that function is given of a request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from starlette.requests import Request

from nmt.server.batcher import Batcher, Line, SearchOptions
from nmt.server.callers import is_from_this_machine
from nmt.server.models import Models
from nmt.server.protocols import Fields, LibreTranslate, Query
from nmt.server.refusal import Refusal
from nmt.server.rules import Rules
from nmt.stages.stage import Segment
from nmt.translator import Translation, Translator


@dataclass(frozen=True)
class Call:
    """Holds one request that has passed the checks, and the means to answer it."""

    request: Request
    fields: Fields
    protocol: LibreTranslate
    models: Models
    rules: Rules
    batcher: Batcher
    is_abandoned: Event = field(default_factory=Event)
    """This is set once the client has gone."""

    @property
    def shows_memory(self) -> bool:
        """Says whether the caller may see stored pairs. Where there is a key, only its holders get an answer at all."""
        return bool(self.rules.api_key) or is_from_this_machine(self.request)

    def query(self) -> Query:
        """Returns the fields as a query for translations, and refuses one that is over the limit."""
        query = self.protocol.parse(self.fields)
        self.check_lengths(q=query.texts, prefix=query.prefixes)
        return query

    def check_lengths(self, **texts_by_field: Sequence[str]) -> None:
        """Refuses a field if one of its texts is over the limit, or all of them are over the one for a request."""
        each, total = self.rules.max_characters, self.rules.max_total
        for name, texts in texts_by_field.items():
            if any(len(text) > each for text in texts):
                raise Refusal("too_long", f"`{name}` is over the limit of {each:,} characters. Send it in parts.")
            if sum(len(text) or 1 for text in texts) > total:
                raise Refusal("too_long", f"`{name}` has over {total:,} characters in all. Send fewer texts at once.")

    def translate(
        self,
        translator: Translator,
        lines: Sequence[str | Segment],
        nbest: int = 1,
        *,
        confidence: bool = False,
        prefixes: Sequence[str] | None = None,
    ) -> list[list[Translation]]:
        """Returns each line's n-best list. The lines share batches with those of other requests.

        The first of a list is the model's usual translation, even where the others need a wider beam.
        """
        asked = list(map(Line, lines, prefixes or [""] * len(lines)))
        nbest_lists = self.batcher.translate(SearchOptions(translator, nbest, confidence), asked, self.is_abandoned)
        if nbest <= self.models.beam_size(translator):
            return nbest_lists
        usual = self.batcher.translate(SearchOptions(translator, 1, confidence), asked, self.is_abandoned)
        return [
            [best, *(each for each in wider if each.text != best.text)][:nbest]
            for (best,), wider in zip(usual, nbest_lists, strict=True)
        ]


@dataclass(frozen=True)
class Endpoint:
    """Describes a route. `work` runs in a thread of its own, and returns JSON's values or a Starlette response.

    It may raise a `Refusal`, or a `UserError`, which is answered as `bad_request`.
    """

    path: str
    work: Callable[[Call], Any]
    methods: Sequence[str] = ("POST",)
    is_public: bool = False
    """A public route needs no key. It must answer at once, since it does not wait its turn."""
    max_bytes: int | None = None
    """If this is given, it limits a body of fields, in the place of the size that the rules allow."""
    ignores_body: bool = False
    """If this is true, only the query string holds fields."""
    protocol: LibreTranslate | None = None
    """If this is not given, a request's fields tell LibreTranslate's protocol from Apertium's."""
