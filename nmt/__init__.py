"""Trains, runs and scores neural translation models.

The names in `__all__` and in `nmt.attention` are the public interface. All else is internal.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from nmt.errors import RunError, UserError

if TYPE_CHECKING:
    from nmt.training.run import train
    from nmt.translator import Sampling, Translation, Translator

# ONNX Runtime reads this once, as it starts. Without it, it stores a device id and reports to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = ["RunError", "Sampling", "Translation", "Translator", "UserError", "train"]

# Imported on first use, because torch takes a second to load and `nmt --help` does not need it.
_MODULE_OF = {"train": "nmt.training.run"} | dict.fromkeys(["Sampling", "Translation", "Translator"], "nmt.translator")


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(import_module(_MODULE_OF[name]), name)
    raise AttributeError(f"module 'nmt' has no attribute {name!r}")
