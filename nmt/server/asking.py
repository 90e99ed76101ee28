"""Reads a request's fields from its query string and from JSON or a form."""

import email
import json
from typing import Any
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request

_MOST_FIELDS = 50


async def read_fields(request: Request, most_bytes: int) -> dict[str, Any]:
    """Those of the body win. An empty or null one counts as left out, except for the text."""
    body, kind = await _body(request, most_bytes), request.headers.get("content-type", "").lower()
    try:
        fields: dict[str, Any] = _decoded(request.scope["query_string"])
        if kind.startswith("multipart/form-data"):
            fields |= _multipart(request.headers["content-type"], body)
        elif body and ("json" in kind or body.lstrip().startswith(b"{")):  # curl calls JSON a form unless told
            fields = {**fields, **json.loads(body)}
        else:
            fields |= _decoded(body)
        json.dumps(fields, ensure_ascii=False).encode()  # JSON can spell half of a character
    except (ValueError, TypeError, RecursionError):
        raise HTTPException(400, "the request is not a JSON object, a form or a query string in UTF-8.") from None
    return {name: value for name, value in fields.items() if value is not None and (value != "" or name == "q")}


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
    return _once(parse_qsl(form.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS))


def _multipart(kind: str, body: bytes) -> dict[str, str]:
    message = email.message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body)
    if message.defects:
        raise ValueError
    parts: list[Any] = [part for part in message.walk() if not part.is_multipart()]
    return _once(
        [(part.get_param("name", "", "content-disposition"), part.get_payload(decode=True).decode()) for part in parts]
    )


def _once(pairs: list[tuple[str, str]]) -> dict[str, str]:
    if sum(name == "q" for name, _ in pairs) > 1:
        raise HTTPException(400, "`q` is given twice. Send several texts as a list in JSON.")
    return dict(pairs)
