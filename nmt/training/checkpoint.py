"""Saves and restores the state of training, in one file so that its parts always agree."""

from dataclasses import asdict
from pathlib import Path

from torch import Tensor

from nmt.backends.pytorch.weights import as_arrays, as_tensors
from nmt.errors import RunError, UserError
from nmt.folder import upgrade
from nmt.folder.tensors import read_tensors, write_tensors
from nmt.training.adamw import Optimizer
from nmt.training.progress import Progress
from nmt.training.shared_spelling import SpellingAdamW
from nmt.training.update import Updater

_REMEDY = "Restore it from a copy, start a new run from the best weights with training.init_from, or use --restart."


def save_checkpoint(path: Path, updater: Updater, progress: Progress) -> None:
    """Writes the weights, the optimizers' state, the loss scale and the progress."""
    check_finite(updater)
    tensors = {f"model/{name}": tensor for name, tensor in updater.model.state_dict().items()}
    names: dict[Tensor, str] = {parameter: name for name, parameter in updater.model.named_parameters()}
    for optimizer in updater.optimizers:
        for parameter, state in optimizer.state.items():
            tensors |= {f"optimizer/{names[parameter]}/{key}": value for key, value in state.items()}
    write_tensors(path, as_arrays(tensors), {"progress": asdict(progress), "scaler": updater.scaler.state_dict()})


def load_checkpoint(path: Path, updater: Updater) -> Progress:
    """Restores the weights, the optimizers and the loss scale in the updater, and returns the progress."""
    arrays, note = read_tensors(path, _REMEDY)
    parameters = dict(updater.model.named_parameters())
    groups = [(optimizer, group) for optimizer in updater.optimizers for group in optimizer.param_groups]
    optimizer_of = {parameter: optimizer for optimizer, group in groups for parameter in group["params"]}
    try:
        weights = {}
        for key, tensor in as_tensors(arrays).items():
            kind, name, *field = key.split("/")
            if kind == "model":
                weights[name] = tensor
            else:
                parameter = parameters[name]
                _check_shape(tensor, field[0], optimizer_of[parameter], parameter)
                optimizer_of[parameter].state[parameter][field[0]] = tensor.to(parameter.device)
        updater.model.load_state_dict(weights)
        if note["scaler"]:  # empty if the run had no loss scaling until now
            updater.scaler.load_state_dict(note["scaler"])
        return Progress(**upgrade.with_best_merit(note["progress"]))
    except (RuntimeError, KeyError, IndexError, TypeError, ValueError):
        raise UserError(f"{path} does not fit the config beside it. {_REMEDY}") from None


def _check_shape(state: Tensor, field: str, optimizer: Optimizer, parameter: Tensor) -> None:
    """Refuses a state of the wrong shape, since a fused optimizer would write beyond one that is too small."""
    moments = optimizer.shape_of_parts(parameter) if isinstance(optimizer, SpellingAdamW) else parameter.shape
    if state.shape != (() if field == "step" else moments):
        raise ValueError(field)


def check_finite(updater: Updater) -> None:
    """Ends the run if any weight is infinite or not a number."""
    if not all(parameter.isfinite().all() for parameter in updater.model.parameters()):
        raise RunError(
            "training diverged: the weights are no longer finite, and were not saved. "
            "Lower training.learning_rate, and use --restart."
        )
