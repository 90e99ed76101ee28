"""Puts the server's routes together as one application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from nmt.server import corrections, editor, opus_cat, routes
from nmt.server.answering import Answerer, json_response
from nmt.server.models import Models
from nmt.server.rules import Rules


def build_app(models: Models, rules: Rules, short_batches: int = 1) -> Starlette:
    """Returns the ASGI application that serves the models."""
    answerer = Answerer(models, rules, short_batches)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        answerer.close()

    endpoints = [*routes.ENDPOINTS, *corrections.ENDPOINTS, *opus_cat.ENDPOINTS, *editor.ENDPOINTS]
    answered = [Route(each.path, partial(answerer.answer, each), methods=list(each.methods)) for each in endpoints]
    paths = {each.path.lower(): each.path for each in endpoints}
    cors = Middleware(CORSMiddleware, allow_origins=rules.origins, allow_methods=["GET", "POST"])
    return Starlette(
        routes=[*answered, Route("/health", _health), *editor.FILES],
        middleware=[cors, Middleware(_with_tidy_paths, paths)],
        exception_handlers={404: _no_such_route, 405: _no_such_route},
        lifespan=lifespan,
    )


def _with_tidy_paths(app: ASGIApp, paths: dict[str, str]) -> ASGIApp:
    """Finds a route whatever the case of its path, and with any slashes that a client has added to the address."""

    async def tidied(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            path = "/" + "/".join(filter(None, scope["path"].split("/")))
            scope["path"] = paths.get(path.lower(), path)
        await app(scope, receive, send)

    return tidied


async def _health(_: Request) -> Response:
    return json_response({"status": "ok"})


async def _no_such_route(_: Request, error: Any) -> Response:
    code = "not_found" if error.status_code == 404 else "wrong_method"
    return json_response({"error": error.detail, "code": code}, error.status_code, error.headers)
