"""Turns `--vary` into the runs of a sweep. Every one is checked before the first is trained."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nmt.config import rules
from nmt.config.defaults import with_defaults
from nmt.config.keys import Settings, all_settings, nest, show
from nmt.config.loading import load_settings
from nmt.config.schema import Config
from nmt.config.yaml_text import parse_yaml
from nmt.errors import UserError
from nmt.folder.warm_start import WarmStart
from nmt.log import log
from nmt.text.files import user_path
from nmt.training.plug_in_trial import try_score


@dataclass(frozen=True)
class Combination:
    values: dict[str, str]
    """The varied keys that apply, with their values as text."""
    runs: list[Settings]
    """One for each seed. Combinations that differ only in their decoding have the same."""
    given: Settings
    """With the varied `decoding` keys, which the runs lack."""


@dataclass(frozen=True)
class Sweep:
    folder: Path
    keys: list[str]
    combinations: list[Combination]


def plan_sweep(config: Path, overrides: Settings, vary: Sequence[str], seeds: int) -> Sweep:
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
        name = _own_name({key: text for key, text in values.items() if not _is_decoding(key)}, names)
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


def _own_name(values: dict[str, str], taken: dict[str, dict[str, str]]) -> str:
    """The folder for these values. Others may look the same in a file name, so `taken` notes whose each name is."""
    name = _name(values) or "base"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in names if taken.setdefault(each.lower(), values) == values)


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
    """The keys to leave out. One that is ruled out by the base config alone is the user's mistake, and stays."""

    def is_varied(key: str) -> bool:
        return any(f"{key}.".startswith(f"{axis}.") for axis in chosen)

    settings = all_settings(with_defaults(Config.model_validate(nest(given))))
    return {
        key: show(rule.other, settings[rule.other])
        for key, rule in rules.exclusions(settings).items()
        if key in given and (is_varied(rule.other) or (rule.other not in given and is_varied(key) and len(chosen) > 1))
    }


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_text(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_text, value)) + "]"
    return "default" if value is None else value


def _name(values: dict[str, str]) -> str:
    safe = {
        key.removeprefix("model."): re.sub(r"[^\w.+-]+", "-", text).strip("-")[-80:] for key, text in values.items()
    }
    return ",".join(f"{key}={text}" for key, text in safe.items())
