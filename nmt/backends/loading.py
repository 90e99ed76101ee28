"""Picks the back end for some model folders. Its library is imported only then."""

from collections.abc import Sequence

from nmt.backends.protocol import Backend
from nmt.errors import UserError
from nmt.folder.model import ModelFolder


def load_backend(folders: Sequence[ModelFolder], device: str, precision: str) -> Backend:
    """Loads one model, or several as an ensemble, into ONNX Runtime if they are ONNX exports, else into PyTorch."""
    exported = [folder for folder in folders if folder.is_onnx()]
    if len(exported) == len(folders):
        from nmt.backends.onnx.backend import OnnxBackend

        return OnnxBackend.load(folders, device, precision)
    if exported:
        raise UserError(f"{exported[0].path} is an ONNX export, so the ensemble's other models must be such too.")
    from nmt.backends.pytorch.backend import TorchBackend

    return TorchBackend.load(folders, device, precision)
