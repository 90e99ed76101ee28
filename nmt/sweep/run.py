"""Trains a sweep's runs one after another, and measures each on its validation and test sets."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from nmt.atomic import write_whole
from nmt.backends.pytorch.weights import load_model
from nmt.config.keys import Settings
from nmt.config.resolving import applicable_settings
from nmt.folder.prepared import HELD_OUT_SPLITS, input_paths
from nmt.folder.run import RunFolder
from nmt.folder.warm_start import WarmStart
from nmt.log import log
from nmt.plots.comparison import Panel, draw_comparison
from nmt.plots.figure import save_figure
from nmt.sweep.grid import Combination, Sweep
from nmt.sweep.statistics import Estimate, estimates, summarize
from nmt.sweep.table import Column, Row, Run, as_csv, as_text, columns_of, seeds_as_csv
from nmt.training.run import fit
from nmt.training.testing import run_test_sets
from nmt.translator import Translator
from nmt.translator.evaluation import HeldOutSet

_TABLE, _SEEDS, _PICTURES = "sweep.csv", "sweep.seeds.csv", ("sweep.png", "sweep.pdf", "sweep.svg")
RESULTS = (_TABLE, _SEEDS, *_PICTURES)


@dataclass(frozen=True)
class Measured:
    run: Run
    references: dict[str, list[str]]
    estimates: dict[Column, Estimate]


def data_files(sweep: Sweep) -> set[Path]:
    return {path for each in sweep.combinations for path in input_paths(WarmStart(each.given).config_for().data)}


def run_sweep(sweep: Sweep, device: str) -> str:
    """Returns the tables. A finished run is not trained again, and an unfinished one resumes."""
    runs = {given["output_dir"]: given for each in sweep.combinations for given in each.runs}
    results: list[list[Measured]] = [[] for _ in sweep.combinations]
    for number, (path, given) in enumerate(runs.items(), start=1):
        log.info(f"\nRun {number} of {len(runs)}: {path}")
        fit(given, restart=False, device=device)
        folder = RunFolder(path)
        tested = run_test_sets(folder, device).translations
        for combination, own in zip(sweep.combinations, results, strict=True):
            if given in combination.runs:
                own.append(_measure(folder, combination.given, tested, device))
    rows = [_row(each, own, results[0]) for each, own in zip(sweep.combinations, results, strict=True)]
    _write_files(sweep, rows)
    return as_text(sweep.keys, rows) + _note_on_defaults(sweep)


def _note_on_defaults(sweep: Sweep) -> str:
    """A default follows the varied keys, so a row may differ in more than it shows."""
    saved = [applicable_settings(RunFolder(each.runs[0]["output_dir"]).config()) for each in sweep.combinations]
    moved = [
        f"`{key}` ({', '.join(values)})"
        for key in dict.fromkeys(key for each in saved for key in each)
        if len(values := dict.fromkeys(str(each[key]) for each in saved if key in each)) > 1
        and not any(f"{key}.".startswith(f"{own}.") for own in ("output_dir", *sweep.keys))
    ]
    return f"\nThe rows also differ in {', '.join(moved)}, by default. Give such a key to hold it still." * bool(moved)


def _measure(folder: RunFolder, given: Settings, tested: list[str], device: str) -> Measured:
    """With the decoding of `given`. `tested` is the test set's translation with the run's own."""
    config = folder.config()
    direction = folder.directions(config)[0]
    decoding = WarmStart(given | {"training.metric": config.training.metric}).config_for().decoding
    translator = Translator.load(
        folder.path, device, source_lang=direction.source_lang, target_lang=direction.target_lang
    ).without_held_out()
    references, found = {}, dict[Column, Estimate]()
    for split in HELD_OUT_SPLITS:
        held_out = HeldOutSet(folder, split, direction, config.training.further_metrics)
        is_known = split == "test" and decoding == config.decoding
        lines = tested if is_known else translator.translate(held_out.sources, **decoding.model_dump())
        references[split] = held_out.references
        found |= {Column(split, metric): each for metric, each in estimates(held_out.scorer, lines).items()}
    speed = statistics.median([line["tokens_per_second"] for line in folder.metrics("train")] or [0])
    run = Run(config.seed, str(folder.path), load_model(folder, config).parameter_count(), speed)
    return Measured(run, references, found)


def _row(combination: Combination, own: list[Measured], first: list[Measured]) -> Row:
    summaries = {}
    for column in own[0].estimates:
        is_comparable = column in first[0].estimates and all(
            mine.references[column.split] == first[0].references[column.split] for mine in own
        )
        baseline = [each.estimates[column] for each in first] if is_comparable and own is not first else None
        summaries[column] = summarize([each.estimates[column] for each in own], baseline, own[0].run == first[0].run)
    return Row(combination.values, [each.run for each in own], summaries)


def _write_files(sweep: Sweep, rows: list[Row]) -> None:
    write_whole(sweep.folder / _TABLE, as_csv(sweep.keys, rows))
    write_whole(sweep.folder / _SEEDS, seeds_as_csv(sweep.keys, rows))
    panels: dict[str, list[Panel]] = {}
    for column in columns_of(rows):
        summaries = [row.summaries.get(column) for row in rows]
        scores, margins = (
            [each.by_seed if each else [] for each in summaries],
            [each and each.margin for each in summaries],
        )
        panels.setdefault(column.split, []).append(Panel(column.title, scores, margins))
    labels = [", ".join(f"{key.removeprefix('model.')}: {text}" for key, text in row.values.items()) for row in rows]
    figure = draw_comparison(labels, list(panels.values()))
    for name in _PICTURES:
        save_figure(figure, sweep.folder / name)
    log.info(f"\nWrote {', '.join(RESULTS[:-1])} and {RESULTS[-1]} in {sweep.folder}")
