"""The routes, and the limits and checks before them."""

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
from nmt.server.asking import read_fields
from nmt.server.batcher import Batcher
from nmt.server.callers import host_name, is_from_this_machine
from nmt.server.models import Models
from nmt.server.protocols import Asked, Fields, LibreTranslate, protocol_of

_PAGE = Path(__file__).parent / "page"
_PAGE_FILES = {"/": "index.html", "/page.js": "page.js", "/page.css": "page.css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_BYTES_PER_CHARACTER, _OTHER_BYTES = 12, 8192  # at most, in a form's or in JSON's escapes
_SECONDS_TO_SEND = 30


@dataclass(frozen=True)
class Rules:
    max_characters: int
    max_queue: int
    api_key: str | None = None
    origins: Sequence[str] = ()
    """Of the other sites whose pages may read the answers."""
    hosts: Sequence[str] | None = None
    """The names by which the server may be called, or None for any."""

    @property
    def max_bytes(self) -> int:
        return self.max_characters * _BYTES_PER_CHARACTER + _OTHER_BYTES


def build_app(models: Models, rules: Rules) -> Starlette:
    server = _Server(models, rules)
    routes = [
        Route("/translate", server.translate, methods=["GET", "POST"]),
        Route("/explain", server.explain, methods=["POST"]),
        Route("/languages", server.languages, methods=["GET", "POST"]),
        Route("/health", _health),
        *(Route(path, _page_file) for path in _PAGE_FILES),
    ]
    cors = Middleware(CORSMiddleware, allow_origins=rules.origins, allow_methods=["GET", "POST"])
    return Starlette(
        routes=routes, middleware=[cors], exception_handlers={HTTPException: _refusal}, lifespan=server.lifespan
    )


class _Server:
    def __init__(self, models: Models, rules: Rules) -> None:
        self.models, self.rules, self.batcher = models, rules, Batcher()
        self.threads, self.in_flight = ThreadPoolExecutor(rules.max_queue, "nmt-request"), 0

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        yield
        self.threads.shutdown()
        self.batcher.close()

    async def translate(self, request: Request) -> Response:
        return await self._answer(request, self._translated)

    async def explain(self, request: Request) -> Response:
        # Where there is a key, only its holders get an answer at all.
        shows_memory = bool(self.rules.api_key) or is_from_this_machine(request)
        return await self._answer(request, partial(self._explained, shows_memory=shows_memory))

    async def languages(self, request: Request) -> Response:
        self._check_host(request)
        return _json(self.models.languages())

    async def _answer(self, request: Request, work: Callable[[LibreTranslate, Asked], Fields]) -> Response:
        protocol = protocol_of(request.query_params)
        try:
            self._check_host(request)
            fields = await asyncio.wait_for(read_fields(request, self.rules.max_bytes), _SECONDS_TO_SEND)
            protocol = protocol_of(fields)
            return _json(await self._in_turn(partial(work, protocol, self._admitted(protocol, fields))))
        except (TimeoutError, ClientDisconnect):
            return _json(protocol.refusal(408, "the request did not arrive whole."), 408)
        except UserError as error:
            return _json(protocol.refusal(400, str(error)), 400)
        except HTTPException as error:
            return _json(protocol.refusal(error.status_code, error.detail), error.status_code, error.headers)

    def _admitted(self, protocol: LibreTranslate, fields: Fields) -> Asked:
        key = str(fields.get(protocol.key_field, ""))
        if self.rules.api_key and not hmac.compare_digest(key.encode(), self.rules.api_key.encode()):
            raise HTTPException(403, f"the API key is missing or wrong. Send it as `{protocol.key_field}`.")
        asked = protocol.asked(fields)
        if sum(len(text) or 1 for text in asked.texts) > self.rules.max_characters:
            raise UserError(f"`q` is over the limit of {self.rules.max_characters:,} characters. Send it in parts.")
        return asked

    def _check_host(self, request: Request) -> None:
        """Another site can point a name of its own at this machine, and the browser would then let it read."""
        if self.rules.hosts is not None and host_name(request) not in self.rules.hosts:
            raise HTTPException(403, "this server answers to localhost only. For another name, use --allow-origin.")

    async def _in_turn(self, work: Callable[[], Fields]) -> Fields:
        if self.in_flight >= self.rules.max_queue:
            raise HTTPException(429, "too many requests are waiting. Try again soon.", {"Retry-After": "1"})
        self.in_flight += 1
        try:
            return await asyncio.wrap_future(self.threads.submit(work))
        except UserError:
            raise
        except Exception as error:  # its message may quote the user's text, so only its place is logged
            log.error(
                f"a request failed with {type(error).__name__}:\n{''.join(traceback.format_tb(error.__traceback__))}"
            )
            raise HTTPException(500, "the translation failed. The server's log says where.") from None
        finally:
            self.in_flight -= 1

    def _translated(self, protocol: LibreTranslate, asked: Asked) -> Fields:
        translator = self.models.find(asked.source, asked.target)
        if asked.format == "html":
            found = [[service.html_text(self.batcher, translator, text)] for text in asked.texts]
        else:
            found = service.plain_texts(self.batcher, translator, asked.texts, asked.alternatives)
        return protocol.answer(asked, found, translator.source_lang)

    def _explained(self, _: LibreTranslate, asked: Asked, shows_memory: bool) -> Fields:
        if not isinstance(asked.q, str) or asked.format != "text":
            raise UserError("/explain takes one plain text.")
        return service.explained(
            self.batcher, self.models.find(asked.source, asked.target), asked.q, asked.alternatives, shows_memory
        )


async def _health(_: Request) -> Response:
    return _json({"status": "ok"})


async def _page_file(request: Request) -> Response:
    return FileResponse(_PAGE / _PAGE_FILES[request.scope["path"]], headers=_HEADERS)


async def _refusal(_: Request, error: Any) -> Response:
    return _json({"error": error.detail}, error.status_code, error.headers)


def _json(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse(content, status, {**_HEADERS, **(headers or {})})
