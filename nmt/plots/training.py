"""Draws the loss and the validation score over the steps of one or several runs."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from nmt.errors import UserError
from nmt.folder.run import METRICS, RunFolder
from nmt.metrics.scorer import TITLES

_LOSSES = (("train", "loss", "Training loss (label-smoothed)"), ("valid", "loss", "Validation loss"))


def draw_training(runs: Sequence[Path]) -> Figure:
    """Draws three panels, each with one line for each run folder."""
    figure = Figure(figsize=(12, 3.8 + 0.25 * len(runs)), layout="constrained")
    panels = figure.subplots(1, len(_LOSSES) + 1, sharex=True)
    metric = _common_metric(runs)
    contents = (*_LOSSES, ("valid", metric, f"Validation {TITLES[metric]} (greedy)"))
    for run in runs:
        folder = RunFolder(run)
        if not folder.metrics("train") and not folder.metrics("valid"):
            raise UserError(f"{run} has nothing in {METRICS} to draw. Name a run that has trained, not an export.")
        for axes, (event, field, title) in zip(panels, contents, strict=True):
            lines = folder.metrics(event)
            marker = "o" if event == "valid" or len(lines) == 1 else ""
            axes.plot([line["step"] for line in lines], [line[field] for line in lines], marker=marker, markersize=3)
            axes.set(title=title, xlabel="step")
            axes.grid(True, alpha=0.3)
    figure.legend(panels[0].lines, [str(run) for run in runs], loc="outside lower center", frameon=False)
    return figure


def _common_metric(runs: Sequence[Path]) -> str:
    """Returns the metric that picks the weights of all the runs, or else BLEU."""
    first, *others = {RunFolder(run).config().training.metric for run in runs}
    return "bleu" if others or first == "loss" else first
