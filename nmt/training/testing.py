"""Scores a finished run on its test sets, and keeps the scores and the translations in its folder."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from nmt.atomic import write_whole
from nmt.folder.run import TEST_SCORES, RunFolder
from nmt.translator import Translator
from nmt.translator.evaluation import ModelScores, score_test_sets


class Tested(NamedTuple):
    """Holds the result of a run on its test sets."""

    scores: ModelScores
    translations: list[str]
    """These are the translations of the first direction's test set."""


def run_test_sets(folder: RunFolder, device: str) -> Tested:
    """Translates and scores each direction's test set with the best weights, and writes the results."""
    config, translations = folder.config(), list[list[str]]()
    translators = [
        Translator.load(folder.path, device, source_lang=each.source_lang, target_lang=each.target_lang)
        for each in folder.directions(config)
        if each.is_offered
    ]

    def translate(translator: Translator, sources: Sequence[str]) -> list[str]:
        translations.append(translator.translate(sources))
        folder.write_translations("test", translator.direction, translations[-1])
        return translations[-1]

    scores = score_test_sets(folder, translators, config.training.further_metrics, translate)
    kept = scores.as_json() | {"decoding": config.decoding.model_dump()}
    write_whole(folder.path / TEST_SCORES, json.dumps(kept, indent=1, ensure_ascii=False) + "\n")
    return Tested(scores, translations[0])
