"""Implements `nmt export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli.options import folder


class Format(StrEnum):
    """Names the formats of an export."""

    torch = "torch"
    onnx = "onnx"


def export(
    model: Annotated[Path, folder(help="Names the run folder.")],
    output: Annotated[Path, folder(help="Writes to this folder, which must be new or empty.")],
    output_format: Annotated[Format, Option("--format", help="An onnx export needs no PyTorch.")] = Format.torch,
    with_memory: Annotated[bool, Option("--with-memory", help="Includes the memory, which is corpus text.")] = False,
) -> None:
    """Writes a small folder to share, with no optimizer state, corpus text or local paths."""
    from nmt.export.folder import export_model
    from nmt.export.memory_cost import losses_without_memory
    from nmt.folder.model import ModelFolder
    from nmt.folder.run import RunFolder
    from nmt.log import log

    run, export = RunFolder(model), ModelFolder(output)
    export_model(run, export.path, with_memory, as_onnx=output_format == Format.onnx)
    if output_format == Format.onnx:
        log.info(f"Wrote {output}. It works with --model, in fp32 and int8, and needs no PyTorch.")
    else:
        log.info(f"Wrote {output}. It works with --model, and with training.init_from.")
    if origin := export.manifest().origin:
        log.info(f"It descends from {origin}. Its nmt.json says so.")
    if not with_memory:
        for message in losses_without_memory(run, export):
            log.warning(message)
