"""Finds a score by its name: built in, registered with the decorator, or from an installed package."""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TypeVar

from nmt.errors import UserError
from nmt.model.scores import Additive, Dot, General, ScaledDot, ScaledGeneral, Score
from nmt.model.stateful_scores import Location

ENTRY_POINT_GROUP = "nmt.scores"
S = TypeVar("S", bound=type[Score])

BUILT_IN_SCORES: dict[str, type[Score]] = {
    "dot": Dot,
    "scaled_dot": ScaledDot,
    "general": General,
    "scaled_general": ScaledGeneral,
    "additive": Additive,
    "concat": Additive,
    "location": Location,
}
_registered: dict[str, type[Score]] = {}


def register_score(name: str) -> Callable[[S], S]:
    """Returns a decorator that makes a `Score` subclass available as `attention.score: name`."""

    def register(score: S) -> S:
        if is_reserved(name.lower()):
            raise UserError(f"the score name `{name}` is built in. Register the plug-in under another.")
        if not (isinstance(score, type) and issubclass(score, Score)):
            raise UserError(f"the score `{name}` must be a subclass of nmt.attention.Score.")
        _registered[name.lower()] = score
        return score

    return register


def find_score(name: str) -> type[Score]:
    """Returns the class of a score. One from an installed package is imported only when it is asked for."""
    name = name.lower()
    if name in BUILT_IN_SCORES:
        return BUILT_IN_SCORES[name]
    if name not in _registered:
        installed = {point.name.lower(): point for point in entry_points(group=ENTRY_POINT_GROUP)}
        if name not in installed:
            known = ", ".join(dict.fromkeys([*BUILT_IN_SCORES, *_registered, *installed]))
            raise UserError(
                f"`model.attention.score: {name}` is not one of {known}. "
                "For a plug-in's score, add --plugin MODULE or install its package."
            )
        register_score(name)(installed[name].load())
    return _registered[name]


def is_plug_in(name: str) -> bool:
    """Returns whether a score's class comes from outside nmt."""
    return find_score(name) not in BUILT_IN_SCORES.values()


def is_reserved(name: str) -> bool:
    """Returns whether a name is a built-in score's, which no plug-in may take."""
    return name in BUILT_IN_SCORES
