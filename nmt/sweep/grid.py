"""Turns `--vary` into the runs of a sweep. Every one is checked before the first is trained."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nmt.config import rules
from nmt.config.defaults import with_defaults
from nmt.config.keys import Settings, all_settings, show
from nmt.config.loading import load_settings
from nmt.config.yaml_text import parse_yaml
from nmt.errors import UserError
from nmt.folder.warm_start import WarmStart
from nmt.log import log
from nmt.text.files import user_path
from nmt.training.plug_in_trial import try_score


@dataclass(frozen=True)
class Combination:
    """Holds one choice of values for the varied keys, which is one row of the results."""

    values: dict[str, str]
    """These are the varied keys that apply, with their values as text."""
    runs: list[Settings]
    """These are the settings of each seed's run. Combinations that differ only in their decoding share them."""
    given: Settings
    """These settings include the varied `decoding` keys, which the runs lack."""


@dataclass(frozen=True)
class Sweep:
    """Holds the planned sweep: its folder, the varied keys, and every combination of their values."""

    folder: Path
    keys: list[str]
    combinations: list[Combination]


def plan_sweep(config: Path, overrides: Settings, vary: Sequence[str], seeds: int) -> Sweep:
    """Works out and checks the runs for every combination of the `--vary` options, without training any."""
    axes = _parse_axes(vary)
    base = load_settings(config, overrides)
    folder = user_path(base["output_dir"])
    combinations: list[Combination] = []
    names: dict[str, dict[str, str]] = {}
    for choice in itertools.product(*axes.values()):
        chosen = dict(zip(axes, choice, strict=True))
        given = load_settings(config, overrides | chosen)
        label = _name({key: _text(value) for key, value in chosen.items()})
        for key, reason in _inapplicable(given, chosen).items():
            log.info(f"{label}: `{key}` is left out, because it does not apply with {reason}.")
            del given[key]
            chosen.pop(key, None)
        values = {key: _text(value) for key, value in chosen.items()}
        if any(values == other.values for other in combinations):
            continue  # leaving keys out has made two the same
        resolved = WarmStart(given).config_for()
        try_score(resolved.model)
        name = _folder_name({key: text for key, text in values.items() if not _is_decoding(key)}, names)
        trained = {key: value for key, value in given.items() if not _is_decoding(key)}
        trained |= {key: value for key, value in base.items() if _is_decoding(key)}
        runs = [
            trained | {"seed": seed, "output_dir": str(folder / name / f"seed-{seed}")}
            for seed in range(resolved.seed, resolved.seed + seeds)
        ]
        combinations.append(Combination(values, runs, given))
    return Sweep(folder, list(axes), combinations)


def _is_decoding(key: str) -> bool:
    return key.partition(".")[0] == "decoding"


def _folder_name(values: dict[str, str], taken: dict[str, dict[str, str]]) -> str:
    """Returns a folder name for these values. Others may look the same as a name, so `taken` notes whose each is."""
    name = _name(values) or "base"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(name for name in names if taken.setdefault(name.lower(), values) == values)


def _parse_axes(vary: Sequence[str]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for option in vary:
        key, _, listed = option.partition("=")
        values = parse_yaml(f"[{listed}]", f"--vary {key}")[0]
        if not key or not values or key in axes:
            raise UserError(f"--vary {option}: write each key once, as KEY=A,B, such as model.cell=lstm,gru.")
        if key in ("seed", "output_dir"):
            raise UserError(f"--vary {key}: the sweep sets this itself. Use --seeds, or --set {key}=...")
        axes[key] = values
    return axes


def _inapplicable(given: Settings, chosen: Settings) -> dict[str, str]:
    """Returns the keys that this combination leaves out, each with the reason.

    A key that the base config alone rules out is the user's mistake, and stays to be refused.
    """

    def is_varied(key: str) -> bool:
        return any(f"{key}.".startswith(f"{axis}.") for axis in chosen)

    settings = all_settings(with_defaults(given))
    reasons = {}
    for key, rule in rules.exclusions(settings).items():
        may_follow_varied_key = rule.other not in given and is_varied(key) and len(chosen) > 1
        if key in given and (is_varied(rule.other) or may_follow_varied_key):
            reasons[key] = show(rule.other, settings.get(rule.other))
    return reasons


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_text, value)) + "]"
    return "default" if value is None else value


def _name(values: dict[str, str]) -> str:
    safe = {
        key.removeprefix("model."): re.sub(r"[^\w.+-]+", "-", text).strip("-")[-80:] for key, text in values.items()
    }
    return ",".join(f"{key}={text}" for key, text in safe.items())
