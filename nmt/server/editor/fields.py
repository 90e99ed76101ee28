"""Checks the fields that the page's routes take beyond a query's."""

from typing import TypeVar

from pydantic import BaseModel

from nmt.server.calls import Call
from nmt.server.protocols import Code, parsed_as
from nmt.translator import Translator


class EditorFields(BaseModel):
    """Holds the direction, which every route takes."""

    source: Code = "auto"
    target: Code


AnyFields = TypeVar("AnyFields", bound=EditorFields)


def read(call: Call, kind: type[AnyFields]) -> tuple[AnyFields, Translator]:
    """Returns a request's fields, and the translator for its direction."""
    fields = parsed_as(kind, call.fields)
    return fields, call.models.find(fields.source, fields.target)
