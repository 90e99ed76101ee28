"""Scores a finished run on its test sets, and keeps the scores and the translations in its folder."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from nmt.atomic import write_whole
from nmt.folder.run import TEST_SCORES, RunFolder
from nmt.translator import Translator
from nmt.translator.evaluation import ModelScores, score_test_sets


class Tested(NamedTuple):
    scores: ModelScores
    translations: list[str]
    """The first direction's."""


def run_test_sets(folder: RunFolder, device: str) -> Tested:
    config, found = folder.config(), list[list[str]]()
    translators = [
        Translator.load(folder.path, device, source_lang=each.source_lang, target_lang=each.target_lang)
        for each in folder.directions(config)
        if each.is_offered
    ]

    def translate(translator: Translator, sources: Sequence[str]) -> list[str]:
        found.append(translator.translate(sources))
        folder.write_translations("test", translator.direction, found[-1])
        return found[-1]

    scores = score_test_sets(folder, translators, config.training.further_metrics, translate)
    kept = scores.as_json() | {"decoding": config.decoding.model_dump()}
    write_whole(folder.path / TEST_SCORES, json.dumps(kept, indent=1, ensure_ascii=False) + "\n")
    return Tested(scores, found[0])
