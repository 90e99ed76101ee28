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
_LEFT_TO_PLUG_INS = ("location",)  # plug-ins had these names first, so theirs wins
_registered: dict[str, type[Score]] = {}


def register_score(name: str) -> Callable[[S], S]:
    """A decorator that makes a `Score` subclass available as `attention.score: name`."""

    def register(score: S) -> S:
        if is_reserved(name.lower()):
            raise UserError(f"the score name `{name}` is built in. Register the plug-in under another.")
        if not (isinstance(score, type) and issubclass(score, Score)):
            raise UserError(f"the score `{name}` must be a subclass of nmt.attention.Score.")
        _registered[name.lower()] = score
        return score

    return register


def find_score(name: str) -> type[Score]:
    name = name.lower()
    if name not in _registered and not is_reserved(name):
        installed = {point.name.lower(): point for point in entry_points(group=ENTRY_POINT_GROUP)}
        if name in installed:
            register_score(name)(installed[name].load())
        elif name not in BUILT_IN_SCORES:
            known = ", ".join(dict.fromkeys([*BUILT_IN_SCORES, *_registered, *installed]))
            raise UserError(
                f"`model.attention.score: {name}` is not one of {known}. "
                "For a plug-in's score, add --plugin MODULE or install its package."
            )
    return _registered.get(name) or BUILT_IN_SCORES[name]


def is_plug_in(name: str) -> bool:
    return find_score(name) not in BUILT_IN_SCORES.values()


def is_reserved(name: str) -> bool:
    return name in BUILT_IN_SCORES and name not in _LEFT_TO_PLUG_INS
