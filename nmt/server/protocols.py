"""Parses requests and builds answers, in LibreTranslate's protocol and in Apertium's."""

from collections.abc import Container
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from nmt.errors import UserError
from nmt.server.refusal import Refusal

MAX_ALTERNATIVES = 10
Code = Annotated[str, Field(min_length=1, max_length=50)]
Fields = dict[str, Any]


class Query(BaseModel):
    """Holds what a client asks for, in LibreTranslate's fields. Any further fields are ignored."""

    q: str | list[str]
    source: Code = "auto"
    target: Code
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(default=0, ge=0, le=MAX_ALTERNATIVES)

    @property
    def texts(self) -> list[str]:
        """Returns `q` as a list, also if it is one text."""
        return [self.q] if isinstance(self.q, str) else self.q


class LibreTranslate:
    """Speaks LibreTranslate's protocol."""

    key_field = "api_key"

    def parse(self, fields: Fields) -> Query:
        """Checks a request's fields, and returns them as a query."""
        try:
            return Query.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            name = problem["loc"][0]
            if name == "q" and problem["type"] == "missing":
                raise UserError("`q` is missing. JSON needs the header `Content-Type: application/json`.") from None
            reason = "give a string, or a list of strings" if name == "q" else problem["msg"].lower()
            raise UserError(f"`{name}`: {reason}.") from None

    def answer(self, query: Query, versions: list[list[str]], source_lang: str) -> Fields:
        """Returns the answer's JSON. `versions` holds for each text its translation, and then its alternatives."""
        fields: dict[str, list[Any]] = {"translatedText": [best for best, *_ in versions]}
        if query.alternatives:
            fields["alternatives"] = [others for _, *others in versions]
        if query.source.lower() == "auto":  # No language is really detected, so the confidence is 0.
            fields["detectedLanguage"] = [{"language": source_lang, "confidence": 0}] * len(versions)
        return {name: values[0] if isinstance(query.q, str) else values for name, values in fields.items()}

    def error_body(self, refusal: Refusal) -> Fields:
        """Returns the JSON that reports an error."""
        return {"error": refusal.reason, "code": refusal.code}


class Apertium(LibreTranslate):
    """Speaks Apertium's protocol, by converting its fields to LibreTranslate's."""

    key_field = "key"

    def parse(self, fields: Fields) -> Query:
        """Takes the languages from `langpair`, and allows only one text."""
        source, _, target = str(fields.get("langpair")).partition("|")
        if not (source and target and isinstance(fields.get("q"), str)):
            raise UserError("give one text as `q`, and `langpair` as in en|de.")
        kind = "html" if str(fields.get("format")).startswith("html") else "text"
        return super().parse({"q": fields["q"], "source": source, "target": target, "format": kind})

    def answer(self, query: Query, versions: list[list[str]], source_lang: str) -> Fields:
        """Returns the best translation of the one text."""
        return {"responseStatus": 200, "responseData": {"translatedText": versions[0][0]}, "responseDetails": None}

    def error_body(self, refusal: Refusal) -> Fields:
        """Returns the error in both protocols' fields."""
        return super().error_body(refusal) | {
            "responseStatus": refusal.status,
            "responseData": None,
            "responseDetails": refusal.reason,
        }


def protocol_of(fields: Container[str]) -> LibreTranslate:
    """Returns the protocol that a request with these field names speaks."""
    return Apertium() if "langpair" in fields else LibreTranslate()
