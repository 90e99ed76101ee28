"""Draws a sweep's scores: each seed, each combination's mean, and the interval of its difference from the first."""

from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure


class Panel(NamedTuple):
    """Holds the results in one metric on one set. Both lists have an item for each combination."""

    title: str
    scores: Sequence[Sequence[float]]
    margins: Sequence[float | None]


def draw_comparison(labels: Sequence[str], panels: Sequence[Sequence[Panel]]) -> Figure:
    """Draws rows of panels. In each panel, every label has a line."""
    width, height = 3.6 * len(panels[0]) + 0.08 * max(map(len, labels)), len(panels) * (0.8 + 0.35 * len(labels))
    figure = Figure(figsize=(width + 0.5, height + 0.5), layout="constrained")
    grid = figure.subplots(len(panels), len(panels[0]), sharey=True, squeeze=False)
    for axes, panel in zip(grid.flat, (panel for row in panels for panel in row), strict=True):
        _draw_panel(axes, panel)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel=panel.title, ylim=(len(labels) - 0.5, -0.5))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def _draw_panel(axes: Axes, panel: Panel) -> None:
    """Draws one panel. A bar that crosses the dashed line shows no clear difference from the first row."""
    means = {row: mean(seeds) for row, seeds in enumerate(panel.scores) if seeds}
    points = [(score, row) for row, seeds in enumerate(panel.scores) for score in seeds]
    axes.scatter(*zip(*points, strict=True), alpha=0.6, label="one seed")
    axes.scatter(list(means.values()), list(means), marker="|", s=200, color="black", label="mean")
    if margins := {row: margin for row, margin in enumerate(panel.margins) if margin is not None}:
        axes.axvline(means[0], color="grey", linestyle="--", linewidth=1)
        centres, widths = [means[row] for row in margins], list(margins.values())
        label = "95% interval against the first row"
        axes.errorbar(centres, list(margins), xerr=widths, fmt="none", color="black", capsize=3, label=label)
    axes.grid(True, alpha=0.3)
