"""The source × target heat map."""

import math

from matplotlib.figure import Figure

from nmt.errors import UserError
from nmt.translator.attention_map import AttentionMap

MAX_PIECES = 300
_CELL_INCHES, _LONG_CELL_INCHES = 0.3, 0.16


def draw_attention(attention: AttentionMap, source_lang: str, target_lang: str, per_head: bool) -> Figure:
    columns, rows = len(attention.source_pieces), len(attention.target_pieces)
    if max(columns, rows) > MAX_PIECES:
        raise UserError(
            f"the text has {max(columns, rows)} pieces, and a picture holds {MAX_PIECES}. Draw a part of it."
        )
    panels = attention.weights if per_head else attention.weights.mean(0, keepdims=True)
    across = math.ceil(math.sqrt(len(panels)))
    down = math.ceil(len(panels) / across)
    # The picture grows with the sentence, so that every label stays readable.
    cell, font_size = (_CELL_INCHES, 10) if max(columns, rows) <= 40 else (_LONG_CELL_INCHES, 8)
    figure = Figure(figsize=(across * (columns * cell + 1.6) + 1, down * (rows * cell + 1.7)), layout="compressed")
    for head, weights in enumerate(panels, start=1):
        axes = figure.add_subplot(down, across, head)
        image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(
            range(columns), _labels(attention.source_pieces), rotation=60, ha="left", rotation_mode="anchor"
        )
        axes.set_yticks(range(rows), _labels(attention.target_pieces))
        axes.tick_params(labelsize=font_size, length=0, labeltop=True, labelbottom=False)
        axes.set_xlabel(f"source ({source_lang})" + (f", head {head}" if len(panels) > 1 else ""))
        axes.set_ylabel(f"translation ({target_lang})")
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="attention weight")
    return figure


def _labels(pieces: list[str]) -> list[str]:
    """A dot marks a piece that goes on from the one before, within a word."""
    return [piece[1:] or "▁" if piece[0] == "▁" else f"·{piece}" if piece.isalnum() else piece for piece in pieces]
