"""Implements `nmt serve`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli import options
from nmt.cli.options import file, folder, number
from nmt.errors import UserError


def serve(
    models: Annotated[list[Path], folder("--model", help="Names a model folder. Repeat it for more language pairs.")],
    host: Annotated[str, Option(metavar="ADDRESS", help="Listens here; 0.0.0.0 admits the network.")] = "127.0.0.1",
    port: Annotated[int, number(min=0, max=65535, help="Listens on this port; 0 takes a free one.")] = 5000,
    api_key: Annotated[str | None, Option(metavar="KEY", envvar="NMT_API_KEY", help="Requests must send it.")] = None,
    origins: Annotated[
        list[str] | None, Option("--allow-origin", metavar="URL", help="Admits a site's pages. It may repeat.")
    ] = None,
    max_characters: Annotated[int, number(min=1, max=1_000_000, help="Limits the length of each text.")] = 20_000,
    max_queue: Annotated[int, number(min=1, max=1024, help="Limits how many requests may be in flight.")] = 128,
    split: options.Split = None,
    glossaries: Annotated[list[Path] | None, file("--glossary", help="Reads the terms of one language pair.")] = None,
    memories: options.Memories = None,
    corrections: Annotated[Path | None, file(help="Keeps the corrections that clients send, and uses them.")] = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Serves models to a browser, a CAT tool or a program, as LibreTranslate, Apertium and OPUS-CAT do."""
    from nmt.log import log
    from nmt.server.models import Models
    from nmt.server.rules import Rules
    from nmt.server.running import address_of, checked_origin, is_local, listen, server_for
    from nmt.server.search_processes import process_count

    if api_key == "":
        raise UserError("--api-key is empty. Give a key, or leave it out.")
    rules = Rules(max_characters, max_queue, api_key, list(map(checked_origin, origins or [])))
    load_options = {"device": device, "precision": precision, "split": split}
    with listen(host, port) as listener:
        options.load_plugins(plugins)
        loaded = Models(models, glossaries or [], memories or [], encoding, corrections, **load_options)
        server = server_for(loaded, rules, listener, process_count(loaded.translators))
        if not is_local(listener) and not api_key:
            log.warning(
                "anyone who can reach this machine can use the server, and its translations draw on any memory. "
                "--api-key prevents that."
            )
            if corrections:
                log.warning("with no --api-key, corrections are taken only from this machine.")
        with suppress(KeyboardInterrupt):  # A signal is how a server is meant to end.
            log.info(f"Serving on {address_of(listener)} until Ctrl-C")
            server.run([listener])
