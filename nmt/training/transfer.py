"""Starts a model from a parent's weights, whatever their two vocabularies (Zoph et al. 2016)."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import torch
from torch import Tensor

from nmt.backends.pytorch.weights import load_model
from nmt.config.schema import Config
from nmt.errors import UserError
from nmt.folder.manifest import matching
from nmt.folder.model import ModelFolder
from nmt.folder.run import RunFolder
from nmt.languages import same_language
from nmt.log import log
from nmt.metrics.scorer import TITLES
from nmt.symbols import tagged_language
from nmt.tokenizer import Tokenizer, Tokenizers
from nmt.translator.evaluation import HeldOutSet, scores_of

_SIDE_OF = {"source_embedding": 0, "target_embedding": 1, "untied_output": 1, "output_bias": 1}


def inherited_weights(parent: ModelFolder, tokenizers: Tokenizers, names: Collection[str]) -> dict[str, Tensor]:
    """`names` are those of the new model's weights."""
    config = parent.config()
    weights, old = load_model(parent, config).state_dict(), parent.tokenizers(config)
    return weights | {
        name: _rows_for(tokenizers[side].pieces, weights.get(name, weights["target_embedding"]), old[side])
        for name, side in _SIDE_OF.items()
        if name in names
    }


def _rows_for(pieces: Sequence[str], table: Tensor, old: Tokenizer) -> Tensor:
    """A known piece keeps its row. A new one is the sum of the known ones that spell it, or else random."""
    rows = table.new_empty(len(pieces), *table.shape[1:])
    for index, piece in enumerate(pieces):
        parts = _spelling(piece, old)
        if table.dim() == 1:
            rows[index] = table[parts].min() if parts else table.median()
        else:
            rows[index] = (
                table[parts].sum(0) / len(parts) ** 0.5 if parts else torch.randn_like(table[0]) / table.size(1) ** 0.5
            )
    return rows


def _spelling(piece: str, old: Tokenizer) -> list[int]:
    """The longest known pieces, from the left. There are none if any of its characters is unknown."""
    if (language := tagged_language(piece)) and old.id_of(piece) is None:  # as `<2de>` may stand for `<2de-ch>`
        return [
            index
            for index, each in enumerate(old.pieces)
            if (own := tagged_language(each)) and same_language(own, language)
        ][:1]
    parts, rest = [], piece
    while rest:
        found = next(
            ((size, index) for size in range(len(rest), 0, -1) if (index := old.id_of(rest[:size])) is not None), None
        )
        if not found:
            return []
        parts.append(found[1])
        rest = rest[found[0] :]
    return parts


def report_what_is_kept(folder: RunFolder, config: Config, device: str) -> None:
    """Scores the parent and the new model on the parent's validation sets, where those are at hand."""
    parent, own = RunFolder(str(config.training.init_from)), folder.directions(config)
    with suppress(UserError):  # a run does not need its parent any more
        for direction in parent.directions(parent.config()):
            if parent.prepared.has("valid", direction) and len(matching(own, *direction.languages)) == 1:
                valid = HeldOutSet(parent, "valid", direction, config.training.further_metrics)
                before, after = (scores_of(each, valid, device).by_metric for each in (parent, folder))
                changes = (f"{TITLES[name]} {before[name]:.2f} before, {after[name]:.2f} after" for name in before)
                log.info(f"On the parent's validation set ({valid.title}): {', '.join(changes)}")
