"""Reads what a request asks for, from its query string and from JSON or a form."""

import json
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

MAX_ALTERNATIVES = 10
_MOST_FIELDS = 50
Code = Annotated[str, Field(min_length=1, max_length=50)]


class Asked(BaseModel):
    """LibreTranslate's fields. Clients add others of their own."""

    model_config = ConfigDict(hide_input_in_errors=True)
    q: str | list[str]
    source: Code = "auto"
    target: Code
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(default=0, ge=0, le=MAX_ALTERNATIVES)

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


async def read_fields(request: Request, most_bytes: int) -> dict[str, Any]:
    """Those of the body win. An empty or null one counts as left out, except for the text."""
    body, kind = await _body(request, most_bytes), request.headers.get("content-type", "").lower()
    try:
        fields: dict[str, Any] = _decoded(request.scope["query_string"])
        if kind.startswith("multipart/form-data"):
            fields |= await _multipart(request, body)
        elif body and ("json" in kind or body.lstrip().startswith(b"{")):  # curl calls JSON a form unless told
            fields = {**fields, **json.loads(body)}
        else:
            fields |= _decoded(body)
        json.dumps(fields, ensure_ascii=False).encode()  # JSON can spell half of a character
    except (ValueError, TypeError, RecursionError):
        raise HTTPException(400, "the request is not a JSON object, a form or a query string in UTF-8.") from None
    return {name: value for name, value in fields.items() if value is not None and (value != "" or name == "q")}


def as_asked(fields: dict[str, Any]) -> Asked:
    """Apertium's fields are put into LibreTranslate's."""
    if "langpair" in fields:
        source, bar, target = str(fields["langpair"]).partition("|")
        if not bar or not isinstance(fields.get("q", ""), str):
            raise HTTPException(400, "give one text as `q`, and `langpair` as in en|de.")
        is_html = str(fields.get("format")).startswith("html")
        fields = {"q": fields.get("q"), "source": source, "target": target, "format": "html" if is_html else "text"}
    try:
        return Asked.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0]
        reason = "give a string, or a list of strings" if name == "q" else problem["msg"].lower()
        raise HTTPException(400, f"`{name}`: {reason}.") from None


async def _body(request: Request, most_bytes: int) -> bytes:
    body, announced = bytearray(), int(request.headers.get("content-length", 0))
    if announced <= most_bytes:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most_bytes:
                break
    if max(announced, len(body)) > most_bytes:
        raise HTTPException(413, f"the request is over the limit of {most_bytes:,} bytes. Send the text in parts.")
    return bytes(body)


def _decoded(form: bytes) -> dict[str, str]:
    """Strictly, since Starlette would turn text in another encoding into nonsense without a word."""
    pairs = parse_qsl(form.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS)
    if sum(name == "q" for name, _ in pairs) > 1:
        raise HTTPException(400, "`q` is given twice. Send several texts as a list in JSON.")
    return dict(pairs)


async def _multipart(request: Request, body: bytes) -> dict[str, Any]:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async with Request(request.scope, receive).form(max_files=0, max_fields=_MOST_FIELDS) as form:
        return dict(form)
