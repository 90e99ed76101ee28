from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class Format(StrEnum):
    torch = "torch"
    onnx = "onnx"


def export(
    model: Annotated[Path, Option(metavar="DIR", help="The run folder.")],
    output: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    output_format: Annotated[Format, Option("--format", help="onnx translates without PyTorch.")] = Format.torch,
    with_memory: Annotated[bool, Option("--with-memory", help="Includes the memory, which is corpus text.")] = False,
) -> None:
    """Write a small folder to share: no optimizer state, corpus text or local paths."""
    from nmt.folder.model import ModelFolder
    from nmt.log import log

    if output_format == Format.onnx:
        from nmt.export.files import onnx_files

        ModelFolder(model).export(ModelFolder(output), with_memory, onnx_files)
        log.info(f"Wrote {output}. It works with --model, in fp32 and int8, and needs no PyTorch.")
    else:
        ModelFolder(model).export(ModelFolder(output), with_memory)
        log.info(f"Wrote {output}. It works with --model, and with training.init_from.")
