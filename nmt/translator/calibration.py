"""Fits a finished run's confidence and its threshold for `doubtful` to its validation set.

`stages/quality.py` rates a translation in the same way for every model. Only two numbers are fitted here, so a few
hundred lines are enough.
"""

import math
from collections.abc import Sequence

import numpy as np

from nmt.folder.manifest import Calibration, Direction
from nmt.folder.run import RunFolder
from nmt.log import log
from nmt.metrics.flags import GOOD_CHRF, FlagCounts
from nmt.metrics.lines import ScoredLine
from nmt.metrics.scorer import Scorer
from nmt.stages.quality import DOUBTFUL
from nmt.translator.evaluation import best_translations, scored_lines
from nmt.translator.translator import Translator

MIN_LINES = 50
_MAX_LINES, _MIN_GOOD_LINES = 2000, 20
_EXPONENTS = 0.7, 2.0  # a lower one would lift nonsense to a high confidence, in a model that is rarely wrong
_GOOD_LINES_FLAGGED = 0.08  # by all warnings together
_GOOD_LINES_DOUBTED = 0.03  # `doubtful` gets this share even if the other warnings have taken the rest
_POOR_CHRF = 45
_UNUSUAL_LINES = 0.01


def calibrate_run(folder: RunFolder, device: str) -> None:
    """Calibrates each direction of a run, stores the result in its manifest, and logs what a flag is worth."""
    manifest = folder.manifest()
    manifest.directions = folder.directions(folder.config())
    offered = [direction for direction in manifest.directions if direction.is_offered]
    for direction in offered:
        title = "Flags" if len(offered) == 1 else f"Flags from {direction.source_lang} into {direction.target_lang}"
        lines = _rated_lines(folder, direction, device)
        direction.calibration = calibration = fit(lines)
        rule = f"a confidence under {calibration.threshold:.2f} is doubtful"
        if len(_estimated(lines)) < MIN_LINES:
            log.info(f"{title}: {rule}. That is the default, since calibrating takes {MIN_LINES} validation lines.")
        else:
            counts = FlagCounts.of([_calibrated(line, calibration) for line in lines])
            log.info(f"{title}: {rule}. In validation, flags are {counts}.")
    folder.write_manifest(manifest)


def fit(lines: Sequence[ScoredLine]) -> Calibration:
    """Returns the calibration for validation lines whose confidence is the bare rating, and none of them `doubtful`."""
    estimated = _estimated(lines)
    if len(estimated) < MIN_LINES:
        return Calibration()
    # The exponent takes the mean rating to the mean chrF, so a confidence of 0.6 suggests a chrF near 60.
    ratings = np.array([line.confidence for line in estimated])
    mean_rating, mean_chrf = np.clip([ratings.mean(), np.mean([line.chrf for line in estimated]) / 100], 0.01, 0.99)
    exponent = round(float(np.clip(math.log(mean_chrf) / math.log(mean_rating), *_EXPONENTS)), 2)

    # As many lines may be doubtful as are poor, unless the flags would then fall on too many good lines.
    threshold = float(np.quantile(ratings, np.mean([line.chrf < _POOR_CHRF for line in estimated]))) ** exponent
    good = [line for line in lines if line.chrf >= GOOD_CHRF]
    unflagged = sorted(line.confidence**exponent for line in good if not line.warnings)
    if len(unflagged) >= _MIN_GOOD_LINES:
        room = max(_GOOD_LINES_FLAGGED * len(good) - (len(good) - len(unflagged)), _GOOD_LINES_DOUBTED * len(unflagged))
        threshold = min(threshold, unflagged[int(room)])
    # A line that rates lower than nearly all of these is unlike the corpus, even if none of them was bad.
    threshold = max(threshold, float(np.quantile(ratings, _UNUSUAL_LINES)) ** exponent)
    return Calibration(exponent=exponent, threshold=math.floor(threshold * 100) / 100)


def _rated_lines(folder: RunFolder, direction: Direction, device: str) -> list[ScoredLine]:
    """Translates the validation set as a user would, with every check, and takes out the present calibration."""
    sources, references = folder.prepared.held_out("valid", direction)
    rows = slice(None, None, max(1, math.ceil(len(sources) / _MAX_LINES)))
    source_lang, target_lang = direction.languages
    translator = Translator.load(folder.path, device, source_lang=source_lang, target_lang=target_lang)
    translations = best_translations(translator.without_held_out(), sources[rows])
    lines = scored_lines(Scorer([references[rows]], target_lang), sources[rows], translations)
    inverse = Calibration(exponent=1 / direction.calibration.exponent, threshold=0)
    return [_calibrated(line, inverse) for line in lines]


def _estimated(lines: Sequence[ScoredLine]) -> list[ScoredLine]:
    """Leaves out the lines that are certain, such as approved ones, which say nothing about the network."""
    return [line for line in lines if line.has_reference and line.confidence != 1]


def _calibrated(line: ScoredLine, calibration: Calibration) -> ScoredLine:
    """Applies a calibration to a line's confidence, and decides anew whether it is `doubtful`."""
    confidence = line.confidence**calibration.exponent
    doubts = (DOUBTFUL,) if confidence < calibration.threshold else ()
    others = tuple(warning for warning in line.warnings if warning != DOUBTFUL)
    return line._replace(confidence=confidence, warnings=others + doubts)
