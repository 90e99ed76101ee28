"""Reads a request's fields from its query string, and from its body as the Content-Type says."""

import json
from typing import Any
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

_MOST_FIELDS = 50


async def read_fields(request: Request, most_bytes: int) -> dict[str, Any]:
    """Those of the body win. An empty or null one counts as left out, except for the text."""
    try:
        fields = {**_form(request.scope["query_string"]), **await _of_body(_limited(request, most_bytes), most_bytes)}
        json.dumps(fields, ensure_ascii=False).encode()  # JSON can spell half of a character
    except (ValueError, TypeError, RecursionError):
        raise HTTPException(
            400, "the request is not a JSON object, a form or a query string in UTF-8, as its Content-Type says."
        ) from None
    return {name: value for name, value in fields.items() if value is not None and (value != "" or name == "q")}


async def _of_body(request: Request, most_bytes: int) -> Any:
    body, kind = await request.body(), request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not body or kind in ("", "application/x-www-form-urlencoded"):
        return _form(body)
    if kind != "multipart/form-data":
        return await request.json()
    body.decode()  # Starlette would take what is not UTF-8 for Latin-1
    async with request.form(max_files=_MOST_FIELDS, max_fields=_MOST_FIELDS, max_part_size=most_bytes) as form:
        parts = form.multi_items()
        return _once([(name, part if isinstance(part, str) else (await part.read()).decode()) for name, part in parts])


def _limited(request: Request, most_bytes: int) -> Request:
    """Gives the same request, whose body is refused as soon as it is known to be too large."""
    announced, received = int(request.headers.get("content-length", 0)), 0

    async def receive() -> Message:
        nonlocal received
        if announced <= most_bytes:
            message = await request.receive()
            received += len(message.get("body", b""))
            if received <= most_bytes:
                return message
        raise HTTPException(413, f"the request is over the limit of {most_bytes:,} bytes. Send the text in parts.")

    return Request(request.scope, receive)


def _form(encoded: bytes) -> dict[str, str]:
    """Not by Starlette, which reads the unescaped UTF-8 of `curl -d` as Latin-1, and replaces bad bytes."""
    return _once(parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS))


def _once(pairs: list[tuple[str, str]]) -> dict[str, str]:
    if sum(name == "q" for name, _ in pairs) > 1:
        raise HTTPException(400, "`q` is given twice. Send several texts as a list in JSON.")
    return dict(pairs)
