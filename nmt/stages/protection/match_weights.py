"""Says which words of a match's translation also suit the text at hand."""

from itertools import pairwise

import numpy as np

from nmt.stages.protection.lexicon import MOST_COMPARED, Lexicon, link_tokens
from nmt.stages.stage import Match
from nmt.text.words import TOKEN

_LOCAL = 0.7  # the weight of a word's own neighbourhood, beside the whole match's similarity


def with_match_weights(match: Match, text: str, lexicon: Lexicon) -> Match:
    """A word is trusted if the text has what it translates, and more so between the same neighbours."""
    sources, targets = TOKEN.findall(match.source), list(TOKEN.finditer(match.target))
    if not 0 < len(sources) <= MOST_COMPARED or not 0 < len(targets) <= MOST_COMPARED:
        return match
    mine, theirs = (["", *map(str.casefold, side), ""] for side in (TOKEN.findall(text), sources))
    known = {*mine, *pairwise(mine)}
    by_source = [
        (1 - _LOCAL) * match.similarity + _LOCAL * (1 + ((before, word) in known) + ((word, after) in known)) / 3
        if word in known
        else 0.0
        for before, word, after in zip(theirs, theirs[1:], theirs[2:], strict=False)
    ]
    links = link_tokens(lexicon.affinities(sources, [each[0] for each in targets]))
    linked = np.flatnonzero(links >= 0)
    # A word with no link goes with those round it.
    by_target = np.interp(
        range(len(targets)),
        [-1, *linked, len(targets)],
        [match.similarity, *(by_source[link] for link in links[linked]), match.similarity],
    )
    match_weights = np.full(len(match.target), match.similarity)
    for token, trust in zip(targets, by_target, strict=True):
        match_weights[token.start() : token.end()] = trust
    return match._replace(match_weights=tuple(match_weights.tolist()))
