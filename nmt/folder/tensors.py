"""Safetensors files with a checksum and a JSON note. Nothing in them is ever unpickled."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from nmt.atomic import write_whole
from nmt.errors import UserError


def write_tensors(path: Path, tensors: Mapping[str, Tensor], note: Any = None) -> None:
    # Copies, because on a GPU an RNN's weights are views of one buffer, which safetensors refuses.
    own = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    metadata = json.dumps({"crc32": _checksum(own), "note": note})
    write_whole(path, safetensors.torch.save(own, {"nmt": metadata}))


def read_tensors(path: Path, remedy: str) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(path, framework="pt") as file:
            # Copies, because training may replace the file that the originals are mapped from.
            tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
            # Weights that were edited and saved with other tools have no checksum.
            metadata = json.loads((file.metadata() or {}).get("nmt", "{}"))
        if metadata and metadata["crc32"] != _checksum(tensors):
            raise ValueError("wrong checksum")
    except FileNotFoundError:
        raise UserError(f"{path} is missing. {remedy}") from None
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is cut off or damaged ({error}). {remedy}") from None
    return tensors, metadata.get("note")


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
