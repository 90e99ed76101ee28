"""Defines the options that several commands share, and loads the models and plug-ins that they name."""

import importlib
import runpy
import sys
from collections.abc import Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nmt.errors import UserError

if TYPE_CHECKING:
    from nmt.folder.manifest import Direction
    from nmt.translator import Translator


class Format(StrEnum):
    """Names the formats in which `translate` and `score` can print."""

    text = "text"
    jsonl = "jsonl"


# Each of these makes an option, and sets the word that stands for its value in the help.
file, folder, name, number, language = (partial(Option, metavar=word) for word in ("FILE", "DIR", "NAME", "N", "L"))

ConfigFile = Annotated[Path, file("--config", help="Names the YAML config.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Replaces a config key, as in model.dropout=0.3.")
]
Models = Annotated[list[Path], folder("--model", help="Names a model folder. Repeat it for an ensemble.")]
Device = Annotated[str, name(help="Runs on this device: auto, cpu, cuda, cuda:N or mps.")]
TrainingPrecision = Annotated[str | None, name(help="Trains in this precision: auto, fp32, bf16, fp16 or int16.")]
Precision = Annotated[str, name(help="Runs in fp32, bf16, fp16, or on a CPU int8. auto is int8 if it suits, or fp32.")]
Plugins = Annotated[
    list[str] | None, Option("--plugin", metavar="MODULE", help="Loads attention scores from a module or a .py file.")
]
Encoding = Annotated[str | None, name(help="Names the input's encoding, if it is not UTF-8.")]
Beam = Annotated[int | None, number(help="Sets the beam size; 1 is greedy. The default is the model's.")]
LengthPenalty = Annotated[
    float | None, Option(metavar="A", help="Ranks by log-probability / length ** A. The default is the model's.")
]
Split = Annotated[
    str | None,
    Option(metavar="WHEN", help="Splits lines into sentences: always, long or never. The default is the model's."),
]
Glossary = Annotated[Path | None, file(help="Reads terms, each with the translation that it must get.")]
Memories = Annotated[list[Path] | None, file("--memory", help="Adds a translation memory. Of several, the last wins.")]
SourceLang = Annotated[str | None, language(help="Picks the language to translate from, if the model has several.")]
TargetLang = Annotated[str | None, language(help="Picks the language to translate into, if the model has several.")]
References = Annotated[list[Path] | None, file("--reference", help="Names the references. Repeat it for several.")]
Json = Annotated[bool, Option("--json", help="Prints the result as JSON.")]


def config_overrides(
    assignments: Sequence[str] | None, encoding: str | None, precision: str | None = None
) -> dict[str, Any]:
    """Returns the config keys that `--set`, `--encoding` and `--precision` give."""
    from nmt.config.loading import parse_overrides

    if precision == "int8":
        raise UserError("--precision int8 is for decoding. Train in auto, fp32, bf16, fp16 or int16.")
    flags = {"data.encoding": encoding, "training.precision": precision}
    return parse_overrides(assignments or []) | {key: value for key, value in flags.items() if value}


def load_plugins(plugins: Sequence[str] | None) -> None:
    """Runs each .py file, and imports each module from the working directory or the environment."""
    for module in plugins or []:
        try:
            if module.endswith(".py"):
                runpy.run_path(module)
            else:
                sys.path.append(str(Path.cwd()))
                importlib.import_module(module)
        except UserError:
            raise
        except Exception as error:  # It is the user's code, so whatever it raises is theirs to mend.
            raise UserError(f"--plugin {module} failed to load: {type(error).__name__}: {error}") from error


def pick_direction(path: Path, source_lang: str | None, target_lang: str | None) -> "Direction":
    """Returns the direction of a model that the language options pick, without loading its weights."""
    from nmt.folder.manifest import pick
    from nmt.folder.model import ModelFolder

    model = ModelFolder(path)
    return pick(model.directions(model.config()), source_lang, target_lang, model.path)


def load_translator(
    models: Sequence[Path], device: str, precision: str, languages: tuple[str | None, str | None], **stages: Any
) -> "Translator":
    """Loads the models for a (source, target) pair of languages. `stages` are passed on to `Translator.load`."""
    from nmt.translator import Translator

    return Translator.load(models, device, precision, source_lang=languages[0], target_lang=languages[1], **stages)
