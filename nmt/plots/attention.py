"""Draws attention weights as a heat map, as in Figure 3 of Bahdanau et al. (2015)."""

import math

from matplotlib.figure import Figure

from nmt.errors import UserError
from nmt.translator.attention_map import AttentionMap

_MAX_TOKENS = 300
_CELL_INCHES, _LONG_CELL_INCHES = 0.3, 0.16


def draw_attention(attention: AttentionMap, source_lang: str, target_lang: str, per_head: bool) -> Figure:
    """Draws the source across and the translation down, for each head or for the mean of the heads."""
    sources, targets = list(map(_label, attention.source_pieces)), list(map(_label, attention.target_pieces))
    columns, rows = len(sources), len(targets)
    if (longest := max(columns, rows)) > _MAX_TOKENS:
        raise UserError(f"the text has {longest} tokens, and a picture holds {_MAX_TOKENS}. Draw a part of it.")
    panels = attention.weights if per_head else attention.weights.mean(0, keepdims=True)
    across = math.ceil(math.sqrt(len(panels)))
    down = math.ceil(len(panels) / across)
    # The picture grows with the sentence, so that every label stays readable.
    cell, font_size = (_CELL_INCHES, 10) if longest <= 40 else (_LONG_CELL_INCHES, 8)
    figure = Figure(figsize=(across * (columns * cell + 1.6) + 1, down * (rows * cell + 1.7)), layout="compressed")
    for head, weights in enumerate(panels, start=1):
        axes = figure.add_subplot(down, across, head)
        image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(columns), sources, rotation=60, ha="left", rotation_mode="anchor")
        axes.set_yticks(range(rows), targets)
        axes.tick_params(labelsize=font_size, length=0, labeltop=True, labelbottom=False)
        axes.set_xlabel(f"source ({source_lang})" + (f", head {head}" if len(panels) > 1 else ""))
        axes.set_ylabel(f"translation ({target_lang})")
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="attention weight")
    return figure


def _label(token: str) -> str:
    """Drops the mark that starts a word, and puts a dot before a subword that continues one."""
    if token[0] == "▁":
        return token[1:] or "▁"
    return f"·{token}" if token.isalnum() else token
