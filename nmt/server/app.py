"""Defines the server's routes, and the checks and limits that a request passes before it is translated."""

import asyncio
import hmac
import traceback
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from nmt.errors import UserError
from nmt.log import log
from nmt.server import service
from nmt.server.batcher import Batcher
from nmt.server.callers import host_name, is_from_this_machine
from nmt.server.models import Models
from nmt.server.protocols import Fields, LibreTranslate, Query, protocol_of
from nmt.server.request_fields import read_fields

_PAGE = Path(__file__).parent / "page"
_PAGE_FILES = {"/": "index.html", "/page.js": "page.js", "/page.css": "page.css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Escaped in a form or in JSON, a character takes up to 12 bytes. The other bytes are for the other fields.
_BYTES_PER_CHARACTER, _OTHER_BYTES = 12, 8192
_SECONDS_TO_SEND = 30


@dataclass(frozen=True)
class Rules:
    """Holds the server's limits, and says who may use it."""

    max_characters: int
    max_queue: int
    api_key: str | None = None
    origins: Sequence[str] = ()
    """The pages of these other sites may read the answers."""
    hosts: Sequence[str] | None = None
    """The server may be called by these names, or by any if this is None."""

    @property
    def max_bytes(self) -> int:
        """Returns the size of the largest body that a request within the limit can have."""
        return self.max_characters * _BYTES_PER_CHARACTER + _OTHER_BYTES


def build_app(models: Models, rules: Rules) -> Starlette:
    """Returns the ASGI application that serves the models."""
    handlers = _Handlers(models, rules)
    routes = [
        Route("/translate", handlers.translate, methods=["GET", "POST"]),
        Route("/explain", handlers.explain, methods=["POST"]),
        Route("/languages", handlers.languages, methods=["GET", "POST"]),
        Route("/health", _health),
        *(Route(path, _page_file) for path in _PAGE_FILES),
    ]
    cors = Middleware(CORSMiddleware, allow_origins=rules.origins, allow_methods=["GET", "POST"])
    on_error = {HTTPException: _http_error}
    return Starlette(routes=routes, middleware=[cors], exception_handlers=on_error, lifespan=handlers.lifespan)


class _Handlers:
    """Answers the routes that need the models. Each request waits for its translation in a thread of its own."""

    def __init__(self, models: Models, rules: Rules) -> None:
        self.models, self.rules, self.batcher = models, rules, Batcher()
        self.threads, self.in_flight = ThreadPoolExecutor(rules.max_queue, "nmt-request"), 0

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        yield
        self.threads.shutdown()
        self.batcher.close()

    async def translate(self, request: Request) -> Response:
        return await self._answer(request, self._translate_query)

    async def explain(self, request: Request) -> Response:
        # Where there is a key, only its holders get an answer at all.
        shows_memory = bool(self.rules.api_key) or is_from_this_machine(request)
        return await self._answer(request, partial(self._explain_query, shows_memory=shows_memory))

    async def languages(self, request: Request) -> Response:
        self._check_host(request)
        return _json(self.models.languages())

    async def _answer(self, request: Request, work: Callable[[LibreTranslate, Query], Fields]) -> Response:
        """Reads and checks a request, and answers with the result of `work`, or with an error in its protocol."""
        protocol = protocol_of(request.query_params)
        try:
            self._check_host(request)
            fields = await asyncio.wait_for(read_fields(request, self.rules.max_bytes), _SECONDS_TO_SEND)
            protocol = protocol_of(fields)
            query = self._checked_query(protocol, fields)
            return _json(await self._run_in_thread(partial(work, protocol, query)))
        except (TimeoutError, ClientDisconnect):
            return _json(protocol.error_body(408, "the request did not arrive whole."), 408)
        except UserError as error:
            return _json(protocol.error_body(400, str(error)), 400)
        except HTTPException as error:
            return _json(protocol.error_body(error.status_code, error.detail), error.status_code, error.headers)

    def _checked_query(self, protocol: LibreTranslate, fields: Fields) -> Query:
        key = str(fields.get(protocol.key_field, ""))
        if self.rules.api_key and not hmac.compare_digest(key.encode(), self.rules.api_key.encode()):
            raise HTTPException(403, f"the API key is missing or wrong. Send it as `{protocol.key_field}`.")
        query = protocol.parse(fields)
        if sum(len(text) or 1 for text in query.texts) > self.rules.max_characters:
            raise UserError(f"`q` is over the limit of {self.rules.max_characters:,} characters. Send it in parts.")
        return query

    def _check_host(self, request: Request) -> None:
        """Refuses an unknown host name, since another site could point its own name here (DNS rebinding)."""
        if self.rules.hosts is not None and host_name(request) not in self.rules.hosts:
            raise HTTPException(403, "this server answers to localhost only. For another name, use --allow-origin.")

    async def _run_in_thread(self, work: Callable[[], Fields]) -> Fields:
        if self.in_flight >= self.rules.max_queue:
            raise HTTPException(429, "too many requests are waiting. Try again soon.", {"Retry-After": "1"})
        self.in_flight += 1
        try:
            return await asyncio.wrap_future(self.threads.submit(work))
        except UserError:
            raise
        except Exception as error:  # Its message may quote the user's text, so only the traceback is logged.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error(f"a request failed with {type(error).__name__}:\n{frames}")
            raise HTTPException(500, "the translation failed. The server's log says where.") from None
        finally:
            self.in_flight -= 1

    def _translate_query(self, protocol: LibreTranslate, query: Query) -> Fields:
        translator = self.models.find(query.source, query.target)
        if query.format == "html":
            versions = [[service.html_text(self.batcher, translator, text)] for text in query.texts]
        else:
            versions = service.plain_texts(self.batcher, translator, query.texts, query.alternatives)
        return protocol.answer(query, versions, translator.source_lang)

    def _explain_query(self, _: LibreTranslate, query: Query, shows_memory: bool) -> Fields:
        if not isinstance(query.q, str) or query.format != "text":
            raise UserError("/explain takes one plain text.")
        translator = self.models.find(query.source, query.target)
        return service.explain(self.batcher, translator, query.q, query.alternatives, shows_memory)


async def _health(_: Request) -> Response:
    return _json({"status": "ok"})


async def _page_file(request: Request) -> Response:
    return FileResponse(_PAGE / _PAGE_FILES[request.scope["path"]], headers=_HEADERS)


async def _http_error(_: Request, error: Any) -> Response:
    return _json({"error": error.detail}, error.status_code, error.headers)


def _json(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse(content, status, {**_HEADERS, **(headers or {})})
