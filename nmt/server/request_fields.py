"""Reads a request's fields from its query string, and from its body as the Content-Type says."""

import json
from typing import Any
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

from nmt.server.refusal import Refusal

_MAX_FIELDS = 50


async def read_fields(request: Request, max_bytes: int, ignores_body: bool = False) -> dict[str, Any]:
    """Returns a request's fields, of which the body's win. Null ones are left out, and so are empty ones but `q`."""
    try:
        in_query, request = _parse_form(request.scope["query_string"]), _with_size_limit(request, max_bytes)
        await request.body()  # Even an ignored body is read, so that the connection is ready for another request.
        fields = in_query if ignores_body else {**in_query, **await _body_fields(request, max_bytes)}
        json.dumps(fields, ensure_ascii=False).encode()  # This fails on a lone surrogate, which JSON can spell.
    except (ValueError, TypeError, RecursionError, HTTPException):
        raise Refusal(
            "bad_request",
            "the request is not a JSON object, a form or a query string in UTF-8, as its Content-Type says.",
        ) from None
    return {name: value for name, value in fields.items() if value is not None and (value != "" or name == "q")}


async def _body_fields(request: Request, max_bytes: int) -> Any:
    body, kind = await request.body(), request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not body or kind in ("", "application/x-www-form-urlencoded"):
        return _parse_form(body)
    if kind != "multipart/form-data":
        return await request.json()
    body.decode()  # This fails if the body is not UTF-8, which Starlette would read as Latin-1.
    async with request.form(max_files=_MAX_FIELDS, max_fields=_MAX_FIELDS, max_part_size=max_bytes) as form:
        parts = form.multi_items()
        pairs = [(name, part if isinstance(part, str) else (await part.read()).decode()) for name, part in parts]
    return _as_dict(pairs)


def _with_size_limit(request: Request, max_bytes: int) -> Request:
    """Returns the same request, whose body is refused as soon as it is known to be too large."""
    announced, received = int(request.headers.get("content-length", 0)), 0

    async def receive() -> Message:
        nonlocal received
        if announced <= max_bytes:
            message = await request.receive()
            received += len(message.get("body", b""))
            if received <= max_bytes:
                return message
        raise Refusal("too_large", f"the request is over the limit of {max_bytes:,} bytes. Send the text in parts.")

    return Request(request.scope, receive)


def _parse_form(encoded: bytes) -> dict[str, str]:
    """Parses a form as strict UTF-8. Starlette's parser would read the raw UTF-8 of `curl -d` as Latin-1."""
    return _as_dict(parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS))


def _as_dict(pairs: list[tuple[str, str]]) -> dict[str, str]:
    if sum(name == "q" for name, _ in pairs) > 1:
        raise Refusal("bad_request", "`q` is given twice. Send several texts as a list in JSON.")
    return dict(pairs)
