"""Computes the corpus statistics that `nmt inspect` shows before training."""

from array import array
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from nmt.config.schema import DataConfig, Languages
from nmt.corpus.cleaning import DROP_KEYS, is_copy, sentence_length
from nmt.corpus.entries import name_of
from nmt.corpus.splits import HELD_OUT_SPLITS, Corpus, ParentSets, TextPair, open_corpus
from nmt.languages import base_code
from nmt.text.words import TOKEN

PERCENTILES = (5, 50, 95, 100)
_Word = tuple[str, str]
"""Holds a language and a case-folded word."""


def inspect_corpus(
    data: DataConfig, normalize: str = "nfc", parent_sets: ParentSets | None = None
) -> dict[str, dict[str, Any]]:
    """Returns each split's size, lengths, examples, duplicates and overlap with the other splits."""
    with open_corpus(data, normalize=normalize, parent_sets=parent_sets) as corpus:
        train = _describe(corpus.training_pairs())
        if data.background:
            train["background"] = _describe_background(corpus, _unseen_words(corpus))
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
    if corpus.untranslated:
        report["train"]["for_teacher"] = {source: len(lines) for (source, _), lines in corpus.untranslated.items()}
    return report


def _describe_background(corpus: Corpus, unseen: set[_Word]) -> dict[str, Any]:
    """Counts the background's pairs by corpus, and the unseen words that it has."""
    counts, covered = Counter[tuple[int, Languages]](), set[_Word]()
    by_language = {language: {word for own, word in unseen if own == language} for language, _ in unseen}
    code_of = cache(base_code)
    for pair in corpus.background:
        counts[pair.entry, pair.languages] += 1
        for language, text in zip(map(code_of, pair.languages), (pair.source, pair.target), strict=True):
            if wanted := by_language.get(language):
                covered.update((language, word) for word in wanted.intersection(TOKEN.findall(text.casefold())))
    entries = corpus.data.background or []
    corpora = [
        {
            "name": entries[index].path or name_of(entries[index]),
            "source_lang": source,
            "target_lang": target,
            "pairs": n,
        }
        for (index, (source, target)), n in sorted(counts.items())
    ]
    return {"pairs": counts.total(), "corpora": corpora, "unseen_words": len(unseen), "covered_words": len(covered)}


def _unseen_words(corpus: Corpus) -> set[_Word]:
    """Returns the words of the validation and test sources that no training source in their language has."""
    held_out, trained = set[_Word](), set[_Word]()
    for direction in corpus.directions.offered:
        language = base_code(direction[0])
        parts = [part for split in HELD_OUT_SPLITS for part in corpus.held_out_for(split, direction)]
        held_out |= _source_words((pair for part in parts for pair in part.pairs), language)
        trained |= _source_words(corpus.training_pairs(direction), language)
    return held_out - trained


def _source_words(pairs: Iterable[TextPair], language: str) -> set[_Word]:
    tokens = {token for source, _ in pairs for token in TOKEN.findall(source.casefold())}
    return {(language, token) for token in tokens if token[0].isalpha()}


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
