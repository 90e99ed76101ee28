"""Upgrades what formats 1, 2 and 3 stored to today's format, so that the rest of the code knows only that.

Each function is the step for one difference, which docs/run-folder.md lists. The steps work on what has just been
read, and leave the folder as it is, since it may be read-only. Only `make_way_for_results` changes it, and only
training calls that. `nmt.stages.upgrade` has the two steps that need the stages, and writes the result on resuming.

Most steps go by what is missing and not by the version, because resuming in an earlier release raised a run's version
and left its files as they were.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from nmt.config.schema import Config
from nmt.errors import UserError
from nmt.folder.manifest import Direction
from nmt.log import log

Fields = dict[str, Any]
Arrays = dict[str, np.ndarray]
_COMMON_MARK = 300  # occurrences in the corpus


def with_list_of_directions(manifest: Fields) -> Fields:
    """Adds `directions` to a manifest of format 1 or early format 2, which holds its one direction's fields itself."""
    return {"directions": [manifest]} | manifest


def with_languages(directions: Sequence[Direction], config: Config) -> list[Direction]:
    """Gives the config's languages to the direction of such a manifest, which names none."""
    languages = config.data.model_dump(include={"source_lang", "target_lang"})
    return [each if each.source_lang else each.model_copy(update=languages) for each in directions]


def with_seed(config_tree: Fields, version: int) -> Fields:
    """Adds the default seed to a config of format 1, where a missing seed is no sign that the file was cut off."""
    return {"seed": Config.model_fields["seed"].default} | config_tree if version == 1 else config_tree


def with_blocks_and_corpora(summary: Fields) -> Fields:
    """Completes the summary of prepared data from format 1 or early format 2, where all pairs count as one corpus."""
    return {"blocks": [(summary["workload"]["pairs"], 1, 1)], "corpora": {"valid": [], "test": []}} | summary


def with_best_merit(progress: Fields) -> Fields:
    """Renames `best_bleu` in a checkpoint from the time when only BLEU could pick the best weights."""
    return {"best_merit" if key == "best_bleu" else key: value for key, value in progress.items()}


def with_missing_arrays(file_name: str, arrays: Arrays) -> Arrays:
    """Adds the arrays that format 4 brought, as empty ones. `nmt.stages.upgrade` fills them where they are needed."""
    if file_name.startswith("habits.") and "repeated" not in arrays:
        return arrays | {"repeated": np.zeros(0, np.uint32)}
    if file_name.startswith("memory."):
        arrays = arrays | {name: _with_usages(arrays, name) for name in arrays if name.split(".")[-1] == "starts"}
    if file_name.startswith("memory.") and "held_out.texts" not in arrays:
        # An empty index has empty arrays, but for its two arrays of offsets, which begin with a zero.
        empty = {name: array[:1] if name.endswith("starts") else array[:0] for name, array in arrays.items()}
        return arrays | {f"held_out.{name}": array for name, array in empty.items()}
    return arrays


def _with_usages(arrays: Arrays, name: str) -> np.ndarray:
    """Gives an empty context and plural category to the pairs of a memory that has three texts for each."""
    starts, pairs = arrays[name], len(arrays[name.removesuffix("starts") + "sizes"])
    return np.repeat(starts, [1, *[1, 1, 3] * pairs]) if len(starts) == 3 * pairs + 1 else starts


def with_prose_shapes(file_name: str, note: Any) -> Any:
    """Adds `prose_shapes` to the corpus statistics of the first rules, which did not count the shapes of tokens.

    Such a network read every shape. It keeps those whose mark its corpus had often, if prose or a line of usage can
    have the mark in that place. A public model came without a corpus, and keeps none.
    """
    if not file_name.startswith("habits.") or "rules" in note:
        return note
    counts = {} if note.get("knows_titles") else note["characters"]
    common = [mark for mark in "[]<>()|=+:" if counts.get(mark, 0) >= _COMMON_MARK]
    shapes = [shape for mark in common for shape in (f"{mark}a", f"a{mark}a", f"a{mark}")]
    return note | {"rules": 1, "prose_shapes": [shape for shape in shapes if shape not in (":a", "|a", "=a")]}


def refuse_plug_in_named_location(weights: Path, config: Config, version: int) -> None:
    """Says how to rename a plug-in score called `location`, a name that a plug-in could take before format 4."""
    if version >= 4 or config.model.attention.score.lower() != "location":
        return
    with suppress(OSError, SafetensorError), safe_open(weights, "numpy") as file:  # loading reports a damaged file
        names = " ".join(file.keys())
        if ".filters.weight" not in names or ".feature_projection.weight" not in names:
            raise UserError(
                f"{weights.parent} was trained with a plug-in score named `location`, and that name now means the "
                "built-in score. Register the plug-in under another name, such as `my_location`. Then write that "
                "name as `model.attention.score` in the folder's config.yaml and, to resume, also in its nmt.json "
                "and in your own config."
            )


def make_way_for_results(folder: Path, names: Iterable[str], version: int) -> None:
    """Renames a user's files whose names format 3 took for translations and test scores."""
    if version >= 3:
        return
    for name in names:
        if (folder / name).exists():
            places = (folder / (f"{name}.yours.{number}" if number > 1 else f"{name}.yours") for number in count(1))
            place = (folder / name).rename(next(each for each in places if not each.exists()))
            log.warning(f"nmt keeps its own {name} in {folder}. Yours is now {place}.")
