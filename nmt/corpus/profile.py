"""Measures the corpus statistics from which the config's defaults are fitted."""

from collections.abc import Iterable
from itertools import cycle
from statistics import mean

from nmt.config.defaults import CorpusProfile, Kind
from nmt.corpus.cleaning import sentence_length
from nmt.corpus.kinds import common_letters, is_hangul, kinds_of, rare_share
from nmt.corpus.splits import Corpus, TextPair
from nmt.languages import base_code
from nmt.text.inline import untagged
from nmt.text.sentences import sentence_ranges

_SAMPLE, _PARAGRAPH_SAMPLE = 10_000, 2000


def profile_of(corpus: Corpus) -> CorpusProfile:
    """Returns a corpus's size and the kind of its text, measured on a sample of each direction's pairs."""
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
    monolingual = [line for lines in corpus.monolingual.values() for line in lines]
    paragraphs = (
        len(sentence_ranges(untagged(source), base_code(direction[0]))) > 1
        for direction in directions.offered
        for source, _ in samples[direction][:: 1 + len(samples[direction]) // _PARAGRAPH_SAMPLE]
    )
    distilled = [pair for each in corpus.distilled.values() for pair in each]
    all_words = words + sum(map(sentence_length, monolingual)) / 2 + _words_of(distilled)
    targets = [
        [*lines, *(target for _, target in corpus.distilled.get(direction, [])[:_SAMPLE])]
        for direction, (_, lines) in zip(directions.offered, sides, strict=False)
    ]
    all_sides = [lines for both in sides for lines in both]  # sources and targets in turn
    return CorpusProfile(
        pairs,
        int(all_words),
        len(corpus.characters.union(*monolingual)),
        paragraphs=float(mean(paragraphs)),
        source_kind=source_kind,
        target_kind=target_kind,
        has_hangul_words=any(kind == "words" and is_hangul(lines) for lines, kind in zip(all_sides, cycle(kinds))),
        rare_words=max(map(rare_share, targets)),
        letters="".join(common_letters(lines) for lines in all_sides),
        repeats=((in_epoch + len(monolingual)) / pairs * words + _words_of(distilled)) / max(1, all_words),
        background_pairs=len(corpus.background),
        background_words=round(_words_of(pair[:2] for pair in corpus.background)),
    )


def _words_of(pairs: Iterable[TextPair]) -> float:
    return sum(sentence_length(text) for pair in pairs for text in pair) / 2


def _covering(kinds: tuple[Kind, ...]) -> Kind:
    """Returns the kind that can spell all of these, since one side of the network serves all directions."""
    return "text" if "text" in kinds else "words" if "words" in kinds else "symbols"


def _mean_symbols(lines: tuple[str, ...], kind: Kind) -> float:
    return mean(len(line) if kind == "words" else line.count(" ") + 1 for line in lines)
