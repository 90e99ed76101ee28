from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli import options
from nmt.errors import UserError


def serve(
    models: Annotated[list[Path], Option("--model", metavar="DIR", help="A model. Repeat it for more language pairs.")],
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 opens it to the network.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 5000,
    api_key: Annotated[
        str | None, Option(metavar="KEY", envvar="NMT_API_KEY", help="Requests must then send it.")
    ] = None,
    origins: Annotated[
        list[str] | None, Option("--allow-origin", metavar="URL", help="A site whose pages may use it. Repeat it.")
    ] = None,
    max_characters: Annotated[int, Option(metavar="N", min=1, max=1_000_000, help="In one request.")] = 20_000,
    max_queue: Annotated[int, Option(metavar="N", min=1, max=1024, help="Requests in flight.")] = 128,
    split: options.Split = None,
    glossaries: Annotated[
        list[Path] | None, Option("--glossary", metavar="FILE", help="Terms. Repeat it for another language pair.")
    ] = None,
    memories: options.Memories = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Serve models to a browser, a CAT tool or a program, as LibreTranslate and Apertium do."""
    from nmt.log import log
    from nmt.server.app import Rules
    from nmt.server.models import Models
    from nmt.server.running import address_of, checked_origin, is_local, listen, server_for

    if api_key == "":
        raise UserError("--api-key is empty. Give a key, or leave it out.")
    rules = Rules(max_characters, max_queue, api_key, list(map(checked_origin, origins or [])))
    with listen(host, port) as listener:
        options.load_plugins(plugins)
        loaded = Models.load(
            models, glossaries or [], memories or [], encoding, device=device, precision=precision, split=split
        )
        server = server_for(loaded, rules, listener)
        if not is_local(listener) and not api_key:
            log.warning(
                "anyone who can reach this machine can use the server, and its translations draw on any memory. "
                "--api-key prevents that."
            )
        with suppress(KeyboardInterrupt):  # a signal is how a server is meant to end
            log.info(f"Serving on {address_of(listener)} until Ctrl-C")
            server.run([listener])
