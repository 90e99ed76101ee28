"""Computes BLEU, chrF, TER and exact match with sacreBLEU, on detokenised text."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import regex
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric, Score, Signature
from sacrebleu.significance import PairedTest

from nmt.languages import base_code
from nmt.log import log
from nmt.text.lines import composed, tidy

TITLES = {"bleu": "BLEU", "chrf": "chrF", "chrf++": "chrF++", "ter": "TER", "exact": "exact"}
_HAN, _KANA = r"\p{Han}", r"\p{Hiragana}\p{Katakana}"
_SCRIPTS = {
    "ja-mecab": _KANA,
    "ko-mecab": r"\p{Hangul}",
    "zh": _HAN,
    "char": r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}",
}
_BY_LANGUAGE = {"zh": "zh", "yue": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
_SAMPLE_LINES, _LEAST_SHARE = 1000, 0.15


@dataclass(frozen=True)
class Scores:
    """Holds the corpus scores of one set of translations."""

    bleu: float
    chrf: float
    signature: str
    """This is sacreBLEU's record of the settings behind the BLEU score."""
    others: dict[str, float] = field(default_factory=dict, kw_only=True)
    """These are the scores in any further metrics that were asked for."""
    signatures: dict[str, str] = field(default_factory=dict, kw_only=True)
    """This has every metric's signature if there are further metrics, and is otherwise empty."""

    @property
    def by_metric(self) -> dict[str, float]:
        """Returns all scores by their metric's name."""
        return {"bleu": self.bleu, "chrf": self.chrf} | self.others

    def figures(self) -> str:
        """Formats the scores on one line, without signatures."""
        return in_a_row(self.by_metric)

    def as_json(self) -> dict[str, Any]:
        """Returns the fields that `nmt eval --json` prints."""
        return self.by_metric | {"signature": self.signature} | ({"signatures": self.signatures} if self.others else {})

    def signature_lines(self) -> list[str]:
        """Returns a line with the signature of each metric other than BLEU."""
        return [f"{TITLES[name]}: {signature}" for name, signature in self.signatures.items() if name != "bleu"]

    def __str__(self) -> str:
        return "\n".join([f"{self.figures()}  ({self.signature})", *self.signature_lines()])


def in_a_row(scores: Mapping[str, float]) -> str:
    """Formats scores on one line, such as `BLEU 38.20  chrF 62.10`."""
    return "  ".join(f"{TITLES[name]} {score:.2f}" for name, score in scores.items())


class Scorer:
    """Scores translations against fixed references, in BLEU, chrF and the metrics that `others` names.

    `references` holds one list of lines for each reference translation.
    """

    def __init__(self, references: Sequence[Sequence[str]], language: str | None, others: Iterable[str] = ()) -> None:
        logging.getLogger("sacrebleu").setLevel(logging.ERROR)
        self.first_references, present = _without_blanks(references)
        tokenizer = _tokenizer_for(self.first_references, language)
        try:
            self._bleu = BLEU(tokenize=tokenizer, references=present, force=True)
        except (ImportError, RuntimeError):
            log.warning(
                f"sacreBLEU's {tokenizer} tokeniser is not installed, so BLEU uses `char` instead. "
                f"To get it: pip install 'sacrebleu[{tokenizer[:2]}]'"
            )
            self._bleu = BLEU(tokenize="char", references=present, force=True)
        is_unspaced = tokenizer in ("zh", "ja-mecab")
        kinds: dict[str, Callable[..., Metric]] = {
            "chrf": CHRF,
            "chrf++": partial(CHRF, word_order=2),
            "ter": partial(TER, normalized=is_unspaced, asian_support=is_unspaced),
            "exact": ExactMatch,
        }
        self._metrics = {"bleu": self._bleu} | {
            name: kind(references=present) for name, kind in kinds.items() if name in ("chrf", *others)
        }

    def scores(self, hypotheses: Sequence[str]) -> Scores:
        """Returns the corpus scores of one hypothesis for each line."""
        hypotheses = _composed(hypotheses)
        scores = {name: metric.corpus_score(hypotheses, None).score for name, metric in self._metrics.items()}
        signatures = {name: str(metric.get_signature()) for name, metric in self._metrics.items()}
        bleu, chrf = scores.pop("bleu"), scores.pop("chrf")
        return Scores(bleu, chrf, signatures["bleu"], others=scores, signatures=signatures if scores else {})

    def p_values(self, systems: Sequence[Sequence[str]]) -> list[dict[str, float]]:
        """Tests each later system against the first, in each metric, by paired bootstrap resampling (Koehn 2004)."""
        named = [(str(index), _composed(system)) for index, system in enumerate(systems)]
        _, results = PairedTest(named, self._metrics, None, test_type="bs")()
        first, *later = zip(*(column for title, column in results.items() if title != "System"), strict=True)
        # The test counts strictly larger differences, and so would call two equal outputs different.
        return [
            {
                name: 1.0 if result.score == baseline.score else float(result.p_value)
                for name, result, baseline in zip(self._metrics, row, first, strict=True)
            }
            for row in later
        ]

    def sentence_chrfs(self, hypotheses: Sequence[str]) -> list[float]:
        """Returns each line's own chrF."""
        chrf = self._metrics["chrf"]
        rows = chrf._extract_corpus_statistics(_composed(hypotheses), None)
        return [float(chrf._compute_score_from_stats(row).score) for row in rows]

    def sentence_statistics(self, hypotheses: Sequence[str]) -> dict[str, np.ndarray]:
        """Returns each metric's counts, with one row per sentence. `score_of` takes the sum of any rows."""
        hypotheses = _composed(hypotheses)
        metrics = self._metrics.items()
        return {name: np.array(metric._extract_corpus_statistics(hypotheses, None)) for name, metric in metrics}

    def score_of(self, metric: str, summed: np.ndarray) -> float:
        """Returns the corpus score of the sentences whose statistics were summed."""
        return float(self._metrics[metric]._compute_score_from_stats(summed.tolist()).score)


class ExactMatch(Metric):
    """Measures the percentage of lines that equal one of their references."""

    _SIGNATURE_TYPE = Signature

    def __init__(self, references: Sequence[Sequence[str | None]]) -> None:
        super().__init__()
        self._ref_cache = self._cache_references(references)

    def _preprocess_segment(self, sent: str) -> str:
        return " ".join(sent.split())

    def _extract_reference_info(self, refs: Sequence[str]) -> dict[str, Any]:
        return {"references": refs}

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> list[int]:
        return [hypothesis in ref_kwargs["references"], 1]

    def _compute_score_from_stats(self, stats: Sequence[float]) -> Score:
        return Score("exact", 100 * stats[0] / stats[1])

    def _aggregate_and_compute(self, stats: Sequence[Sequence[int]]) -> Score:
        return self._compute_score_from_stats(np.sum(stats, 0).tolist())


def _without_blanks(references: Sequence[Sequence[str]]) -> tuple[list[str], list[Sequence[str | None]]]:
    """Gives each line's first reference, and all references with None for a blank one, which sacreBLEU leaves out.

    It would take a blank for the reference that is nearest in length. A line that has only blanks keeps them.
    """
    rows = [list(filter(tidy, row)) or [""] * len(row) for row in zip(*map(_composed, references), strict=True)]
    return [row[0] for row in rows], list(zip_longest(*rows))


def _composed(lines: Sequence[str]) -> list[str]:
    """Normalises the lines to NFC, so that an accent counts the same however it is encoded."""
    return list(map(composed, lines))


def _tokenizer_for(references: Sequence[str], language: str | None) -> str:
    """Chooses BLEU's tokeniser by the references' script. The language decides only where that leaves it open."""
    sample = "".join(references[:: 1 + len(references) // _SAMPLE_LINES])
    counts = {name: len(regex.findall(f"[{script}]", sample)) for name, script in _SCRIPTS.items()}
    named = _BY_LANGUAGE.get(base_code(language or "en"))
    if sum(counts.values()) <= _LEAST_SHARE * len(regex.findall(r"\p{L}", sample)):
        return named or "13a"
    main = next(name for name, count in counts.items() if count >= _LEAST_SHARE * sum(counts.values()))
    return named if named and main == "zh" else main  # Japanese and Korean have Han characters too
