"""Reads and writes safetensors files with a checksum and a JSON note. Nothing in them is ever unpickled."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize, safe_open

from nmt.atomic import replacing
from nmt.errors import UserError


def write_tensors(path: Path, arrays: Mapping[str, np.ndarray], note: Any = None) -> None:
    """Writes the arrays and the note, and replaces the file whole.

    The library's own writers are not used, because they copy the arrays or hide why a write failed.
    """
    widest_first = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name))  # keeps each one aligned
    ordered = {name: np.asarray(arrays[name], order="C") for name in widest_first}
    header: dict[str, Any] = {"__metadata__": {"nmt": json.dumps({"crc32": _checksum(ordered), "note": note})}}
    ends = accumulate(array.nbytes for array in ordered.values())
    for (name, array), end in zip(ordered.items(), ends, strict=True):
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end - array.nbytes, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with replacing(path) as file:
        file.writelines([len(text).to_bytes(8, "little"), text, *(array.data for array in ordered.values())])


def read_tensors(path: Path, remedy: str) -> tuple[dict[str, np.ndarray], Any]:
    """Returns the arrays and the note of a file. If that fails, the error message ends with `remedy`."""
    with explaining_read_errors(path, remedy):
        return tensors_in(path.read_bytes())  # in one go, because training may replace the file


def tensors_in(content: bytes) -> tuple[dict[str, np.ndarray], Any]:
    """Returns the arrays and the note in a file's content."""
    stored = dict(deserialize(content))
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    # Weights that were edited and saved with other tools have no checksum.
    metadata = json.loads((header.get("__metadata__") or {}).get("nmt", "{}"))
    if metadata and metadata["crc32"] != _checksum({name: tensor["data"] for name, tensor in stored.items()}):
        raise ValueError("wrong checksum")
    return {name: _array(**tensor) for name, tensor in stored.items()}, metadata.get("note")


def read_shapes(path: Path, remedy: str) -> dict[str, list[int]]:
    """Returns the shape of each array of a file, and reads only its header."""
    with explaining_read_errors(path, remedy), safe_open(path, "numpy") as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118


@contextmanager
def explaining_read_errors(path: Path, remedy: str) -> Iterator[None]:
    """Turns a failure to read this file of tensors into a message that ends with `remedy`."""
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path} is missing. {remedy}") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is cut off or damaged ({error}). {remedy}") from None


def _array(dtype: str, shape: list[int], data: bytes) -> np.ndarray:
    if dtype == "BF16":  # NumPy has no such type. It is the upper half of a float
        return (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4").reshape(shape)
    return np.frombuffer(data, "?" if dtype == "BOOL" else f"<{dtype[0].lower()}{int(dtype[1:]) // 8}").reshape(shape)


def _checksum(buffers: Mapping[str, Any]) -> int:
    checksum = 0
    for name in sorted(buffers):
        checksum = zlib.crc32(buffers[name], checksum)
    return checksum
