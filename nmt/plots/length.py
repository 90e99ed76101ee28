"""Draws the score against the source's length, as in Figure 2 of Bahdanau et al. (2015)."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib.figure import Figure

from nmt.metrics.by_length import ByLength
from nmt.metrics.scorer import TITLES


def draw_by_length(labels: Sequence[str], models: Sequence[ByLength], metric: str) -> Figure:
    """Draws one line for each model. All models must have the same groups of sentences."""
    figure = Figure(figsize=(6.5, 3.8 + 0.25 * len(labels)), layout="constrained")
    axes, groups = figure.subplots(), models[0].groups
    places = [group.mean for group in groups]
    for model, marker in zip(models, cycle("os^Dv"), strict=False):
        axes.plot(places, [group.scores[metric] for group in model.groups], marker=marker)
    axes.set_xticks(places, [f"{group.title}\n({group.sentences:,})" for group in groups])
    axes.set(xlabel=f"{models[0].measure} (sentences)", ylabel=TITLES[metric], ylim=(0, None))
    axes.grid(True, alpha=0.3)
    figure.legend(axes.lines, labels, loc="outside lower center", frameon=False)
    return figure
