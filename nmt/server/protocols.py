"""Parses requests and builds answers, in the protocols of LibreTranslate, Apertium and OPUS-CAT."""

from collections.abc import Container
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from nmt.errors import UserError
from nmt.server.refusal import Refusal

MAX_ALTERNATIVES = 10
Code = Annotated[str, Field(min_length=1, max_length=50)]
Fields = dict[str, Any]
Form = TypeVar("Form", bound=BaseModel)


class Query(BaseModel):
    """Holds what a client asks for, in LibreTranslate's fields. Any further fields are ignored."""

    q: str | list[str]
    source: Code = "auto"
    target: Code
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(default=0, ge=0, le=MAX_ALTERNATIVES)
    prefix: str | list[str] | None = None

    @property
    def texts(self) -> list[str]:
        """Returns `q` as a list, also if it is one text."""
        return [self.q] if isinstance(self.q, str) else self.q

    @property
    def prefixes(self) -> list[str]:
        """Returns the start of each text's translation, which is empty where none is given."""
        if self.prefix is None:
            return [""] * len(self.texts)
        return [self.prefix] if isinstance(self.prefix, str) else self.prefix


def parsed_as(form: type[Form], fields: Fields) -> Form:
    """Checks a request's fields against a form, and names the first that is wrong."""
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        name, *choice_of_type = problem["loc"]
        if name == "q" and problem["type"] == "missing":
            raise UserError("`q` is missing. JSON needs the header `Content-Type: application/json`.") from None
        reason = "give a string, or a list of strings" if choice_of_type else problem["msg"].lower()
        raise UserError(f"`{name}`: {reason}.") from None


class LibreTranslate:
    """Speaks LibreTranslate's protocol."""

    key_field = "api_key"

    def parse(self, fields: Fields) -> Query:
        """Checks a request's fields, and returns them as a query."""
        query = parsed_as(Query, fields)
        if query.prefix is not None and (type(query.prefix), len(query.prefixes)) != (type(query.q), len(query.texts)):
            raise UserError("`prefix`: give a string beside one text, or beside a list a list of the same length.")
        if any(query.prefixes) and query.format == "html":
            raise UserError("`prefix` is for plain text. Leave out `format`; tags in the text are still kept.")
        return query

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

    def error_status(self, refusal: Refusal) -> int:
        """Returns the HTTP status that reports an error."""
        return refusal.status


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

    def error_status(self, refusal: Refusal) -> int:
        """Returns 200, since OmegaT shows the reason in no other answer."""
        return 200


class OpusCat(LibreTranslate):
    """Takes the key from OPUS-CAT's field for it. That protocol has no form of its own for errors."""

    key_field = "tokenCode"


def protocol_of(fields: Container[str]) -> LibreTranslate:
    """Returns the protocol that a request with these field names speaks."""
    return Apertium() if "langpair" in fields else LibreTranslate()
