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

from nmt.server import editor, routes
from nmt.server.answering import Answerer, json_response
from nmt.server.models import Models
from nmt.server.rules import Rules


def build_app(models: Models, rules: Rules) -> Starlette:
    """Returns the ASGI application that serves the models."""
    answerer = Answerer(models, rules)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        answerer.close()

    endpoints = [*routes.ENDPOINTS, *editor.ENDPOINTS]
    answered = [Route(each.path, partial(answerer.answer, each), methods=list(each.methods)) for each in endpoints]
    return Starlette(
        routes=[*answered, Route("/health", _health), *editor.FILES],
        middleware=[Middleware(CORSMiddleware, allow_origins=rules.origins, allow_methods=["GET", "POST"])],
        exception_handlers={404: _no_such_route, 405: _no_such_route},
        lifespan=lifespan,
    )


async def _health(_: Request) -> Response:
    return json_response({"status": "ok"})


async def _no_such_route(_: Request, error: Any) -> Response:
    code = "not_found" if error.status_code == 404 else "wrong_method"
    return json_response({"error": error.detail, "code": code}, error.status_code, error.headers)
