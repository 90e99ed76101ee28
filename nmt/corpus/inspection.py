"""Statistics of what a config's corpora hold, for a look before training."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from nmt.config.schema import DataConfig
from nmt.corpus.cleaning import DROP_KEYS, is_copy, sentence_length
from nmt.corpus.survey import HELD_OUT_SPLITS, ParentSets, TextPair, surveyed

PERCENTILES = (5, 50, 95, 100)


def inspect_corpus(
    data: DataConfig, normalize: str = "nfc", parent_sets: ParentSets | None = None
) -> dict[str, dict[str, Any]]:
    with surveyed(data, normalize=normalize, parent_sets=parent_sets) as survey:
        train = _describe(survey.training_pairs())
    report = {"train": train | {"dropped": dict(survey.dropped), "dropped_lines": dict(survey.dropped_lines)}}
    reasons = {"duplicates": "duplicate", "copies": "copy", "also_in_train": "leak"}
    report["train"]["keys_that_drop"] = {count: DROP_KEYS[reason] for count, reason in reasons.items()}
    for split in HELD_OUT_SPLITS:
        report[split] = _describe(survey.held_out_pairs(split)) | {"also_in_train": survey.overlap[split]}
    valid_sources = {source.casefold() for source, _ in survey.held_out_pairs("valid")}
    report["test"]["also_in_valid"] = sum(
        source.casefold() in valid_sources for source, _ in survey.held_out_pairs("test")
    )
    if survey.monolingual:
        report["train"]["monolingual"] = {target: len(lines) for (_, target), lines in survey.monolingual.items()}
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
