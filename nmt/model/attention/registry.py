"""Finds a score by its name: built in, registered with the decorator, or from an installed package."""

import importlib
import runpy
import sys
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import TypeVar

from nmt.errors import UserError
from nmt.model.attention.scores import Additive, Dot, General, ScaledDot, ScaledGeneral, Score

ENTRY_POINT_GROUP = "nmt.scores"
S = TypeVar("S", bound=type[Score])

BUILT_IN_SCORES: dict[str, type[Score]] = {
    "dot": Dot,
    "scaled_dot": ScaledDot,
    "general": General,
    "scaled_general": ScaledGeneral,
    "additive": Additive,
    "concat": Additive,
}
_registered: dict[str, type[Score]] = {}


def register_score(name: str) -> Callable[[S], S]:
    """A decorator that makes a `Score` subclass available as `attention.score: name`."""

    def register(score: S) -> S:
        if name.lower() in BUILT_IN_SCORES:
            raise UserError(f"the score name `{name}` is built in. Register the plug-in under another.")
        if not (isinstance(score, type) and issubclass(score, Score)):
            raise UserError(f"the score `{name}` must be a subclass of nmt.attention.Score.")
        _registered[name.lower()] = score
        return score

    return register


def find_score(name: str) -> type[Score]:
    name = name.lower()
    if name in BUILT_IN_SCORES:
        return BUILT_IN_SCORES[name]
    if name not in _registered:
        installed = {point.name.lower(): point for point in entry_points(group=ENTRY_POINT_GROUP)}
        if name not in installed:
            known = ", ".join([*BUILT_IN_SCORES, *_registered, *installed])
            raise UserError(
                f"`model.attention.score: {name}` is not one of {known}. "
                "For a plug-in's score, add --plugin MODULE or install its package."
            )
        register_score(name)(installed[name].load())
    return _registered[name]


def load_plugin(module: str) -> None:
    """Runs a .py file, or imports a module from the working directory or the environment."""
    try:
        if module.endswith(".py"):
            runpy.run_path(module)
        else:
            sys.path.append(str(Path.cwd()))
            importlib.import_module(module)
    except UserError:
        raise
    except Exception as error:  # it is the user's code, so whatever it raises is theirs to mend
        raise UserError(f"--plugin {module} failed to load: {type(error).__name__}: {error}") from error
