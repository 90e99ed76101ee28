"""A sweep's BLEU: each seed, and each combination's mean."""

from collections.abc import Sequence
from statistics import mean

from matplotlib.figure import Figure


def draw_comparison(labels: Sequence[str], bleus: Sequence[Sequence[float]]) -> Figure:
    figure = Figure(figsize=(6 + 0.08 * max(map(len, labels)), 1.3 + 0.35 * len(labels)), layout="constrained")
    axes = figure.subplots()
    rows = range(len(labels))
    axes.scatter(
        [bleu for seeds in bleus for bleu in seeds],
        [row for row in rows for _ in bleus[row]],
        alpha=0.6,
        label="one seed",
    )
    axes.scatter([mean(seeds) for seeds in bleus], rows, marker="|", s=300, color="black", label="mean")
    axes.set_yticks(rows, labels)
    axes.set(xlabel="validation BLEU", ylim=(len(labels) - 0.5, -0.5))
    axes.grid(True, alpha=0.3)
    figure.legend(loc="outside upper right", ncols=2, frameon=False, markerscale=0.7)
    return figure
