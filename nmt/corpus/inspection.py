"""Computes the corpus statistics that `nmt inspect` shows before training."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from nmt.config.schema import DataConfig
from nmt.corpus.cleaning import DROP_KEYS, is_copy, sentence_length
from nmt.corpus.splits import HELD_OUT_SPLITS, ParentSets, TextPair, open_corpus

PERCENTILES = (5, 50, 95, 100)


def inspect_corpus(
    data: DataConfig, normalize: str = "nfc", parent_sets: ParentSets | None = None
) -> dict[str, dict[str, Any]]:
    """Returns each split's size, lengths, examples, duplicates and overlap with the other splits."""
    with open_corpus(data, normalize=normalize, parent_sets=parent_sets) as corpus:
        train = _describe(corpus.training_pairs())
    report = {"train": train | {"dropped": dict(corpus.dropped), "dropped_lines": dict(corpus.dropped_lines)}}
    reasons = {"duplicates": "duplicate", "copies": "copy", "also_in_train": "leak"}
    report["train"]["keys_that_drop"] = {count: DROP_KEYS[reason] for count, reason in reasons.items()}
    for split in HELD_OUT_SPLITS:
        report[split] = _describe(corpus.held_out_pairs(split)) | {"also_in_train": corpus.overlap[split]}
    valid, test = ([source.casefold() for source, _ in corpus.held_out_pairs(split)] for split in HELD_OUT_SPLITS)
    valid_sources = set(valid)
    report["test"]["also_in_valid"] = sum(source in valid_sources for source in test)
    if corpus.monolingual:
        report["train"]["monolingual"] = {target: len(lines) for (_, target), lines in corpus.monolingual.items()}
    return report


def _describe(pairs: Iterable[TextPair]) -> dict[str, Any]:
    examples: list[list[str]] = []
    copies, hashes, lengths = 0, array("q"), (array("i"), array("i"))
    for pair in pairs:
        if len(examples) < 5:
            examples.append(list(pair))
        copies += is_copy(*pair)
        hashes.append(hash(pair))
        for side, text in zip(lengths, pair, strict=True):
            side.append(sentence_length(text))
    source, target = ({f"p{p}": int(np.percentile(side, p, method="nearest")) for p in PERCENTILES} for side in lengths)
    return {
        "pairs": len(hashes),
        "dropped": {},
        "duplicates": len(hashes) - len(np.unique(hashes)),
        "copies": copies,
        "lengths": {"source": source, "target": target},
        "examples": examples,
    }
