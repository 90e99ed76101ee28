"""Calibrates a finished run on its validation sets, scores it on its test sets, and keeps the results in its folder."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from nmt.atomic import write_whole
from nmt.folder.run import TEST_SCORES, RunFolder
from nmt.translator import Translation, Translator
from nmt.translator.calibration import calibrate_run
from nmt.translator.evaluation import ModelScores, best_translations, score_test_sets


class Tested(NamedTuple):
    """Holds the result of a run on its test sets."""

    scores: ModelScores
    translations: list[str]
    """These are the translations of the first direction's test set."""


def run_test_sets(folder: RunFolder, device: str) -> Tested:
    """Calibrates the best weights, translates and scores each direction's test set, and writes the results."""
    calibrate_run(folder, device)
    config, translations = folder.config(), list[list[str]]()
    translators = [
        Translator.load(folder.path, device, source_lang=each.source_lang, target_lang=each.target_lang)
        for each in folder.directions(config)
        if each.is_offered
    ]

    def translate(translator: Translator, sources: Sequence[str]) -> list[Translation]:
        found = best_translations(translator, sources)
        translations.append([each.text for each in found])
        folder.write_translations("test", translator.direction, translations[-1])
        return found

    scores = score_test_sets(folder, translators, config.training.further_metrics, translate)
    kept = scores.as_json() | {"decoding": config.decoding.model_dump()}
    write_whole(folder.path / TEST_SCORES, json.dumps(kept, indent=1, ensure_ascii=False) + "\n")
    return Tested(scores, translations[0])
