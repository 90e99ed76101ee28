"""Converts between a network and the arrays in its folder."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from nmt.config.schema import Config
from nmt.errors import UserError
from nmt.folder.model import ModelFolder
from nmt.model.registry import is_plug_in, is_reserved
from nmt.model.seq2seq import Seq2Seq


def load_model(folder: ModelFolder, config: Config) -> Seq2Seq:
    """Returns the folder's model with its best weights so far, on the CPU."""
    stored = as_tensors(folder.weights())
    weights = {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in stored.items()}
    source, target = folder.tokenizers(config)
    # The meta device takes no memory, whatever sizes a stranger's config names. A plug-in may hold tensors
    # that are not among the weights, so once the sizes are known to fit, its model is built for real.
    for device in ("meta", "cpu") if is_plug_in(config.model.attention.score) else ("meta",):
        with torch.device(device), _NoRandomMeta():
            model = Seq2Seq(config.model, len(source), len(target))
        try:
            model.load_state_dict(weights, assign=True)
        except RuntimeError:
            raise _misfit(folder, config, model.state_dict(), weights) from None
    return model.eval()


def _misfit(folder: ModelFolder, config: Config, *both: Mapping[str, Tensor]) -> UserError:
    """Returns the error for weights that do not fit the config. It names a plug-in if only its score differs."""
    built, saved = ({(name, tensor.shape) for name, tensor in weights.items()} for weights in both)
    score = config.model.attention.score
    if is_reserved(score) or not all(".attention.score." in name for name, _ in built ^ saved):
        return folder.misfit()
    return UserError(
        f"{folder.path} was trained with another score of the name `{score}`. "
        "Give the --plugin that it was trained with, as it was then."
    )


class _NoRandomMeta(TorchFunctionMode):
    """Skips `normal_` on the meta device, where it draws nothing and yet costs a second of imports."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0] if func is Tensor.normal_ and args[0].is_meta else func(*args, **kwargs or {})


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """Returns the tensors as NumPy arrays. NumPy has no bf16, so that becomes fp32."""
    return {
        name: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
        for name, tensor in tensors.items()
    }


def as_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    """Returns copies of the arrays as tensors."""
    return {name: torch.tensor(array) for name, array in arrays.items()}
