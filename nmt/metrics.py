"""BLEU and chrF through sacreBLEU, on detokenised text."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from nmt.languages import base_code
from nmt.log import log

_TOKENIZERS = {"zh": "zh", "yue": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
_UNSPACED = re.compile("[\u3040-\u30ff\u4e00-\u9fff]")


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    signature: str

    def __str__(self) -> str:
        return f"BLEU {self.bleu:.2f}  chrF {self.chrf:.2f}  ({self.signature})"


class Scorer:
    """`references` holds one list of lines for each reference translation."""

    def __init__(self, references: Sequence[Sequence[str]], language: str | None) -> None:
        logging.getLogger("sacrebleu").setLevel(logging.ERROR)
        self.references = references
        sample = "".join(references[0][:100])
        if language is None and len(_UNSPACED.findall(sample)) > len(sample) / 4:
            log.warning("the references look Chinese or Japanese. Give --target-lang for the right tokeniser.")
        code = base_code(language or "en")
        try:
            self._bleu = BLEU(tokenize=_TOKENIZERS.get(code, "13a"), references=references, force=True)
        except (ImportError, RuntimeError):
            log.warning(
                f"sacreBLEU's {_TOKENIZERS[code]} tokeniser is not installed, so BLEU uses `char` instead. "
                f"To get it: pip install 'sacrebleu[{code}]'"
            )
            self._bleu = BLEU(tokenize="char", references=references, force=True)

    def bleu(self, hypotheses: Sequence[str]) -> float:
        return self._bleu.corpus_score(hypotheses, None).score

    def scores(self, hypotheses: Sequence[str]) -> Scores:
        chrf = CHRF().corpus_score(hypotheses, self.references).score
        return Scores(self.bleu(hypotheses), chrf, str(self._bleu.get_signature()))

    def p_values(self, systems: Sequence[Sequence[str]]) -> list[float]:
        """Of each later system's BLEU against the first one's, by paired bootstrap resampling."""
        named = [(str(index), system) for index, system in enumerate(systems)]
        _, results = PairedTest(named, {"BLEU": self._bleu}, self.references, test_type="bs")()
        # The test counts strictly larger differences, and so would call two equal outputs different.
        return [
            1.0 if result.score == results["BLEU"][0].score else float(result.p_value) for result in results["BLEU"][1:]
        ]

    def sentence_statistics(self, hypotheses: Sequence[str]) -> np.ndarray:
        """One row per sentence. `bleu_of` turns the sum of any rows into their corpus BLEU."""
        rows = zip(hypotheses, zip(*self.references, strict=True), strict=True)
        scores = (
            self._bleu.corpus_score([hypothesis], [[each] for each in references]) for hypothesis, references in rows
        )
        return np.array([[score.sys_len, score.ref_len, *score.counts, *score.totals] for score in scores])


def bleu_of(statistics: np.ndarray) -> float:
    length, reference_length, *ngrams = statistics.tolist()
    return BLEU.compute_bleu(ngrams[:4], ngrams[4:], length, reference_length, smooth_method="exp").score
