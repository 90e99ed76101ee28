"""Serves the page's files as they are in the package."""

from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

from nmt.server.answering import HEADERS

_PAGE = Path(__file__).parents[1] / "page"
# Windows may guess `text/plain` for a script, which a browser then refuses to run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


async def _send(file: Path, _: Request) -> Response:
    return FileResponse(file, headers=HEADERS, media_type=_MEDIA_TYPES[file.suffix])


FILES: list[BaseRoute] = [
    Route("/" if file.name == "index.html" else f"/page/{file.name}", partial(_send, file))
    for file in sorted(_PAGE.iterdir())
    if file.suffix in _MEDIA_TYPES
]
