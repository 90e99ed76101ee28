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
    """Holds one run's scores, and the references of each split that they were measured against."""

    run: Run
    references: dict[str, list[str]]
    estimates: dict[Column, Estimate]


def data_files(sweep: Sweep) -> set[Path]:
    """Returns the corpus files that any run of the sweep reads."""
    return {path for row in sweep.combinations for path in input_paths(WarmStart(row.given).config_for().data)}


def run_sweep(sweep: Sweep, device: str) -> str:
    """Trains and scores every run, writes the result files, and returns the tables as text.

    A finished run is not trained again, and an unfinished one resumes.
    """
    runs = {given["output_dir"]: given for combination in sweep.combinations for given in combination.runs}
    results: list[list[Measured]] = [[] for _ in sweep.combinations]
    for number, (path, given) in enumerate(runs.items(), start=1):
        log.info(f"\nRun {number} of {len(runs)}: {path}")
        fit(given, restart=False, device=device)
        folder = RunFolder(path)
        test_translations = run_test_sets(folder, device).translations
        for combination, measured in zip(sweep.combinations, results, strict=True):
            if given in combination.runs:
                measured.append(_measure(folder, combination.given, test_translations, device))
    rows = [_row(*pair, first=results[0]) for pair in zip(sweep.combinations, results, strict=True)]
    _write_files(sweep, rows)
    return as_text(sweep.keys, rows) + _note_on_defaults(sweep)


def _note_on_defaults(sweep: Sweep) -> str:
    """Names the defaults that follow the varied keys, since rows then differ in more than they show."""
    saved = [applicable_settings(RunFolder(row.runs[0]["output_dir"]).config()) for row in sweep.combinations]
    moved = []
    for key in dict.fromkeys(key for settings in saved for key in settings):
        values = dict.fromkeys(str(settings[key]) for settings in saved if key in settings)
        if len(values) > 1 and not any(f"{key}.".startswith(f"{varied}.") for varied in ("output_dir", *sweep.keys)):
            moved.append(f"`{key}` ({', '.join(values)})")
    note = f"\nThe rows also differ in {', '.join(moved)}, by default. Give such a key to hold it still."
    return note if moved else ""


def _measure(folder: RunFolder, given: Settings, test_translations: list[str], device: str) -> Measured:
    """Scores a run with the decoding of `given`. `test_translations` were made with the run's own decoding."""
    config = folder.config()
    direction = folder.directions(config)[0]
    decoding = WarmStart(given | {"training.metric": config.training.metric}).config_for().decoding
    translator = Translator.load(
        folder.path, device, source_lang=direction.source_lang, target_lang=direction.target_lang
    ).without_held_out()
    references, by_column = {}, dict[Column, Estimate]()
    for split in HELD_OUT_SPLITS:
        held_out = HeldOutSet(folder, split, direction, config.training.further_metrics)
        is_known = split == "test" and decoding == config.decoding
        lines = test_translations if is_known else translator.with_decoding(decoding).translate(held_out.sources)
        references[split] = held_out.references
        by_column |= {Column(split, metric): estimate for metric, estimate in estimates(held_out.scorer, lines).items()}
    speed = statistics.median([line["tokens_per_second"] for line in folder.metrics("train")] or [0])
    run = Run(config.seed, str(folder.path), load_model(folder, config).parameter_count(), speed)
    return Measured(run, references, by_column)


def _row(combination: Combination, seeds: list[Measured], first: list[Measured]) -> Row:
    """Sums up a combination's seeds. It is compared with the first one only where both had the same references."""
    summaries, share_weights = {}, seeds[0].run == first[0].run
    for column in seeds[0].estimates:
        same_set = all(seed.references[column.split] == first[0].references[column.split] for seed in seeds)
        is_comparable = same_set and seeds is not first and column in first[0].estimates
        baseline = [seed.estimates[column] for seed in first] if is_comparable else None
        summaries[column] = summarize([seed.estimates[column] for seed in seeds], baseline, share_weights)
    return Row(combination.values, [seed.run for seed in seeds], summaries)


def _write_files(sweep: Sweep, rows: list[Row]) -> None:
    write_whole(sweep.folder / _TABLE, as_csv(sweep.keys, rows))
    write_whole(sweep.folder / _SEEDS, seeds_as_csv(sweep.keys, rows))
    panels: dict[str, list[Panel]] = {}
    for column in columns_of(rows):
        summaries = [row.summaries.get(column) for row in rows]
        scores = [summary.by_seed if summary else [] for summary in summaries]
        margins = [summary.margin if summary else None for summary in summaries]
        panels.setdefault(column.split, []).append(Panel(column.title, scores, margins))
    labels = [", ".join(f"{key.removeprefix('model.')}: {text}" for key, text in row.values.items()) for row in rows]
    figure = draw_comparison(labels, list(panels.values()))
    for name in _PICTURES:
        save_figure(figure, sweep.folder / name)
    log.info(f"\nWrote {', '.join(RESULTS[:-1])} and {RESULTS[-1]} in {sweep.folder}")
