"""LibreTranslate's questions and answers, and Apertium's in their terms."""

from collections.abc import Container
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from nmt.errors import UserError

MAX_ALTERNATIVES = 10
Code = Annotated[str, Field(min_length=1, max_length=50)]
Fields = dict[str, Any]


class Asked(BaseModel):
    """Clients add other fields of their own."""

    q: str | list[str]
    source: Code = "auto"
    target: Code
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(default=0, ge=0, le=MAX_ALTERNATIVES)

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class LibreTranslate:
    key_field = "api_key"

    def asked(self, fields: Fields) -> Asked:
        try:
            return Asked.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            name = problem["loc"][0]
            if name == "q" and problem["type"] == "missing":
                raise UserError("`q` is missing. JSON needs the header `Content-Type: application/json`.") from None
            reason = "give a string, or a list of strings" if name == "q" else problem["msg"].lower()
            raise UserError(f"`{name}`: {reason}.") from None

    def answer(self, asked: Asked, found: list[list[str]], source_lang: str) -> Fields:
        """`found` holds each text's translation, and then its alternatives."""
        fields: dict[str, list[Any]] = {"translatedText": [best for best, *_ in found]}
        if asked.alternatives:
            fields["alternatives"] = [others for _, *others in found]
        if asked.source.lower() == "auto":  # nothing was detected, hence no confidence
            fields["detectedLanguage"] = [{"language": source_lang, "confidence": 0}] * len(found)
        return {name: each[0] if isinstance(asked.q, str) else each for name, each in fields.items()}

    def refusal(self, status: int, reason: str) -> Fields:
        return {"error": reason}


class Apertium(LibreTranslate):
    key_field = "key"

    def asked(self, fields: Fields) -> Asked:
        source, _, target = str(fields.get("langpair")).partition("|")
        if not (source and target and isinstance(fields.get("q"), str)):
            raise UserError("give one text as `q`, and `langpair` as in en|de.")
        kind = "html" if str(fields.get("format")).startswith("html") else "text"
        return super().asked({"q": fields["q"], "source": source, "target": target, "format": kind})

    def answer(self, asked: Asked, found: list[list[str]], source_lang: str) -> Fields:
        return {"responseStatus": 200, "responseData": {"translatedText": found[0][0]}, "responseDetails": None}

    def refusal(self, status: int, reason: str) -> Fields:
        return {"error": reason, "responseStatus": status, "responseData": None, "responseDetails": reason}


def protocol_of(fields: Container[str]) -> LibreTranslate:
    return Apertium() if "langpair" in fields else LibreTranslate()
