"""Starts a model from a parent's weights, whatever their two vocabularies (Zoph et al. 2016)."""

import unicodedata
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
from nmt.log import log
from nmt.metrics.scorer import TITLES, Scores
from nmt.symbols import MATCH, language_tag, tag_tokens, tagged_language
from nmt.tokenizer import WORD_START, Tokenizer, Tokenizers
from nmt.tokenizer.tokenizer import nearest_tag
from nmt.translator.evaluation import HeldOutSet, ModelScores, scores_of

# These weights have a row for each subword of the source (0) or the target (1).
_SIDE_OF = {"source_embedding": 0, "target_embedding": 1, "untied_output": 1, "output_bias": 1}


def inherited_weights(parent: ModelFolder, tokenizers: Tokenizers, names: Collection[str]) -> dict[str, Tensor]:
    """Returns the parent's weights, fitted to the new vocabularies. `names` are the new model's weights."""
    config = parent.config()
    weights, old = load_model(parent, config).state_dict(), parent.tokenizers(config)
    return weights | {
        name: _rows_for(tokenizers[side].pieces, weights.get(name, weights["target_embedding"]), old[side])
        for name, side in _SIDE_OF.items()
        if name in names
    }


def _rows_for(subwords: Sequence[str], table: Tensor, old: Tokenizer) -> Tensor:
    """Returns a row of the table for each subword.

    A known subword keeps its row. A new one gets the scaled sum of the known ones that spell it, or else a random row
    near the mean of similar subwords, or of all. One near zero would get a logit near zero, which in T5 is above that
    of every other subword.
    """
    rows, mean = table.new_empty(len(subwords), *table.shape[1:]), table.mean(0)
    signs = [each for each in old.pieces if len(each) == 1 and each != MATCH and not each.isalnum()]
    for index, subword in enumerate(subwords):
        parts = _spelling(subword, old)
        if table.dim() == 1:  # the output bias: a subword is no likelier than its rarest part
            rows[index] = table[parts].min() if parts else table.median()
        elif parts:
            rows[index] = table[parts].sum(0) / len(parts) ** 0.5
        else:
            similar = _similar(subword, old, signs)
            centre = table[similar].mean(0) if similar else mean
            rows[index] = centre + torch.randn_like(table[0]) / table.size(1) ** 0.5
    return rows


def _similar(subword: str, old: Tokenizer, signs: Sequence[str]) -> list[int]:
    """Returns the ids of known subwords that are used like a new one: `A` and `ä` for `Ä`, or `(` and `[` for `{`."""
    text = subword.removeprefix(WORD_START)
    if text.isalnum():
        forms = [unicodedata.normalize("NFD", text)[0], text.swapcase()] if len(text) == 1 else []
    else:
        forms = [sign for sign in signs if text and unicodedata.category(sign) == unicodedata.category(text[0])]
    start = subword.removesuffix(text)
    for candidates in ([start + form for form in forms], forms):
        if ids := [index for index in map(old.id_of, candidates) if index is not None]:
            return ids
    return []


def _spelling(subword: str, old: Tokenizer) -> list[int]:
    """Returns the ids of the longest known subwords that spell it from the left, or none if a character is unknown."""
    if language := tagged_language(subword):
        ids = nearest_tag(subword, old)
        tokens = tag_tokens(language_tag(language), len(ids))
        return [index for index, token in zip(ids, tokens, strict=False) if token == subword]
    parts, rest = [], subword
    while rest:
        for size in range(len(rest), 0, -1):
            if (index := old.id_of(rest[:size])) is not None:
                parts.append(index)
                rest = rest[size:]
                break
        else:
            return []
    return parts


def report_what_is_kept(folder: RunFolder, config: Config, device: str) -> None:
    """Scores the parent and the new model on the parent's validation sets, where those are at hand."""
    parent, directions = RunFolder(str(config.training.init_from)), folder.directions(config)
    with suppress(UserError):  # a run does not need its parent any more
        for direction in parent.directions(parent.config()):
            if parent.prepared.has("valid", direction) and len(matching(directions, *direction.languages)) == 1:
                valid = HeldOutSet(parent, "valid", direction, config.training.further_metrics)
                before, after = (scores_of(each, valid, device) for each in (parent, folder))
                log.info(f"On the parent's validation set ({valid.title}): {_changes(before, after)}")


def report_what_is_gained(folder: RunFolder, config: Config, scores: ModelScores, device: str) -> None:
    """Scores the parent on the new model's test sets, and logs that beside the new model's `scores`."""
    parent = ModelFolder(str(config.training.init_from))
    for direction in folder.directions(config):
        with suppress(UserError):  # the parent may be gone, or not translate in this direction
            if direction.is_offered:
                test = HeldOutSet(folder, "test", direction, config.training.further_metrics)
                changes = _changes(scores_of(parent, test, device), scores.corpora.get(test.title, scores))
                log.info(f"The parent and this model on the test set ({test.title}): {changes}")


def _changes(before: Scores, after: Scores) -> str:
    old, new = before.by_metric, after.by_metric
    return ", ".join(f"{TITLES[name]} {old[name]:.2f} before, {new[name]:.2f} after" for name in old)
