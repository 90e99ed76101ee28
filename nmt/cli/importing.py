"""Implements `nmt import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from nmt.cli.options import folder, language


def import_(
    model: Annotated[str, Argument(metavar="MODEL", help="Names a model on the Hugging Face hub, or a local folder.")],
    output: Annotated[Path, folder(help="Writes to this folder, which must be new or empty.")],
    source_lang: Annotated[str | None, language(help="Names the language to translate from, such as en.")] = None,
    target_lang: Annotated[str | None, language(help="Names the language to translate into, such as de.")] = None,
) -> None:
    """Turns a public OPUS-MT or T5 model into a model folder."""
    from nmt.corpus.directions import in_words
    from nmt.importing.folder import import_model
    from nmt.log import log
    from nmt.text.files import user_path

    manifest = import_model(model, user_path(output), source_lang, target_lang)
    directions = ", ".join(in_words(each.languages) for each in manifest.directions)
    log.info(f"Wrote {output}, which translates {directions}. It works with --model, and with training.init_from.")
    log.info(f"It comes from {manifest.origin}.")
