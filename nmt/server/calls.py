"""Defines a route as a plain function, and what that function is given of a request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request

from nmt.server.batcher import Batcher, SearchOptions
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
    upload: bytes
    protocol: LibreTranslate
    models: Models
    rules: Rules
    batcher: Batcher

    @property
    def shows_memory(self) -> bool:
        """Says whether the caller may see stored pairs. Where there is a key, only its holders get an answer at all."""
        return bool(self.rules.api_key) or is_from_this_machine(self.request)

    def query(self) -> Query:
        """Returns the fields as a query for translations, and refuses one that is over the limit."""
        query = self.protocol.parse(self.fields)
        if sum(len(text) or 1 for text in query.texts) > self.rules.max_characters:
            limit = f"{self.rules.max_characters:,} characters"
            raise Refusal("too_long", f"`q` is over the limit of {limit}. Send it in parts.")
        return query

    def translate(
        self,
        translator: Translator,
        lines: Sequence[str | Segment],
        nbest: int = 1,
        *,
        confidence: bool = False,
        prefixes: Sequence[str] | None = None,
    ) -> list[list[Translation]]:
        """Returns each line's n-best list. The lines share batches with those of other requests."""
        return self.batcher.translate(SearchOptions(translator, nbest, confidence), lines, prefixes)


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
    max_upload: int | None = None
    """If this is given, the body is a file of at most so many bytes, and the fields are in the query string."""
