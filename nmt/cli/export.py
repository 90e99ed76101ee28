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
    if not with_memory:
        for message in losses_without_memory(run, export):
            log.warning(message)
