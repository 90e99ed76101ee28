"""Options that several commands share, and the loading that goes with them."""

import importlib
import runpy
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nmt.errors import UserError

if TYPE_CHECKING:
    from nmt.translator import Translator


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"


ConfigFile = Annotated[Path, Option("--config", metavar="FILE", help="The YAML config.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Replaces a config key, such as model.dropout=0.3."),
]
Models = Annotated[list[Path], Option("--model", metavar="DIR", help="A model folder. Repeat it for an ensemble.")]
Device = Annotated[str, Option("--device", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
TrainingPrecision = Annotated[
    str | None, Option("--precision", metavar="NAME", help="auto, fp32, bf16, fp16 or int16.")
]
Precision = Annotated[
    str,
    Option(
        "--precision", metavar="NAME", help="auto (int8 where it suits, else fp32), fp32, bf16, fp16, or int8 on a CPU."
    ),
]
Plugins = Annotated[
    list[str] | None,
    Option("--plugin", metavar="MODULE", help="A module or .py file that registers attention scores."),
]
Encoding = Annotated[str | None, Option("--encoding", metavar="NAME", help="The input's encoding, if not UTF-8.")]
Beam = Annotated[int | None, Option("--beam", metavar="N", help="The beam size; 1 is greedy. Default: the model's.")]
LengthPenalty = Annotated[
    float | None,
    Option("--length-penalty", metavar="A", help="Ranks by log-probability / length ** A. Default: the model's."),
]
Split = Annotated[
    str | None,
    Option("--split", metavar="WHEN", help="Sentence by sentence: always, long or never. Default: the model's."),
]
Glossary = Annotated[
    Path | None, Option("--glossary", metavar="FILE", help="Terms, with the translation each must get.")
]
Memories = Annotated[
    list[Path] | None, Option("--memory", metavar="FILE", help="Approved pairs. Repeat it; a later file wins.")
]
SourceLang = Annotated[
    str | None, Option("--source-lang", metavar="L", help="The language to translate from, if the model has several.")
]
TargetLang = Annotated[
    str | None, Option("--target-lang", metavar="L", help="The language to translate into, if the model has several.")
]
References = Annotated[list[Path] | None, Option("--reference", metavar="FILE", help="Repeat it for several.")]
Json = Annotated[bool, Option("--json", help="Prints JSON.")]


def config_overrides(
    assignments: Sequence[str] | None, encoding: str | None, precision: str | None = None
) -> dict[str, Any]:
    """`--set`, and the flags that stand for a config key."""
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
        except Exception as error:  # it is the user's code, so whatever it raises is theirs to mend
            raise UserError(f"--plugin {module} failed to load: {type(error).__name__}: {error}") from error


def languages_of(model: Path, source_lang: str | None, target_lang: str | None) -> tuple[str, str]:
    """Gives the direction that the options pick, without loading the model."""
    from nmt.folder.manifest import pick
    from nmt.folder.model import ModelFolder

    folder = ModelFolder(model)
    return pick(folder.directions(folder.config()), source_lang, target_lang, folder.path).languages


def load_translator(
    models: Sequence[Path], device: str, precision: str, plugins: Sequence[str] | None, **stages: Any
) -> "Translator":
    from nmt.translator import Translator

    load_plugins(plugins)
    return Translator.load(models, device, precision, **stages)
