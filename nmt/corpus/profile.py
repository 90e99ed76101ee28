"""Measures a surveyed corpus, for the defaults that follow it."""

from statistics import mean

from nmt.config.defaults import CorpusProfile, Kind
from nmt.corpus.cleaning import sentence_length
from nmt.corpus.kinds import common_letters, is_hangul, kinds_of, rare_share
from nmt.corpus.splits import Corpus
from nmt.languages import base_code
from nmt.text.sentences import sentence_ranges

_SAMPLE, _PARAGRAPH_SAMPLE = 10_000, 2000


def profile_of(corpus: Corpus) -> CorpusProfile:
    directions, pairs = corpus.directions, sum(corpus.counts().values())
    samples = {
        direction: list(corpus.training_pairs(direction, 1 + sum(corpus.counts(direction).values()) // _SAMPLE))
        for direction in directions.trained
    }
    source_kind, target_kind = map(_covering, zip(*map(kinds_of, samples.values()), strict=True))
    kinds, sides = (source_kind, target_kind), [list(zip(*sample, strict=True)) for sample in samples.values()]

    words = corpus.words / 2
    if "text" not in kinds:
        words = pairs * mean(_mean_symbols(lines, kind) for lines, kind in zip(sides[0], kinds, strict=True))
    in_epoch = sum(
        (corpus.data.train[entry].weight or 1) * count
        for direction in directions.offered
        for entry, count in corpus.counts(direction).items()
    )
    lines = [line for own in corpus.monolingual.values() for line in own]
    paragraphs = (
        len(sentence_ranges(source, base_code(direction[0]))) > 1
        for direction in directions.offered
        for source, _ in samples[direction][:: 1 + len(samples[direction]) // _PARAGRAPH_SAMPLE]
    )
    all_words = words + sum(map(sentence_length, lines)) / 2
    return CorpusProfile(
        pairs,
        int(all_words),
        len(corpus.characters.union(*lines)),
        paragraphs=float(mean(paragraphs)),
        source_kind=source_kind,
        target_kind=target_kind,
        has_hangul_words=any(
            kind == "words" and is_hangul(lines) for own in sides for lines, kind in zip(own, kinds, strict=True)
        ),
        rare_words=max(rare_share(targets) for _, targets in sides[: len(directions.offered)]),
        letters="".join(common_letters(lines) for own in sides for lines in own),
        repeats=(in_epoch + len(lines)) / pairs * words / max(1, all_words),
    )


def _covering(kinds: tuple[Kind, ...]) -> Kind:
    """One side of the network serves all directions, and characters can spell both words and symbols."""
    return "text" if "text" in kinds else "words" if "words" in kinds else "symbols"


def _mean_symbols(lines: tuple[str, ...], kind: Kind) -> float:
    return mean(len(line) if kind == "words" else line.count(" ") + 1 for line in lines)
