"""Weights the words of a match's translation by how well they suit the text being translated."""

from itertools import pairwise

import numpy as np

from nmt.stages.protection.lexicon import MAX_COMPARED, Lexicon, link_tokens
from nmt.stages.stage import Match
from nmt.text.words import TOKEN

_LOCAL = 0.7  # the weight of a word's own neighbourhood, beside the whole match's similarity


def with_match_weights(match: Match, text: str, lexicon: Lexicon) -> Match:
    """Returns the match with its weights, which the search's memory bias reads.

    A target word has weight if the text has the source word that it translates, and more if the neighbours agree too.
    """
    sources, targets = TOKEN.findall(match.source), list(TOKEN.finditer(match.target))
    if not 0 < len(sources) <= MAX_COMPARED or not 0 < len(targets) <= MAX_COMPARED:
        return match
    text_words, match_words = (["", *map(str.casefold, side), ""] for side in (TOKEN.findall(text), sources))
    known = {*text_words, *pairwise(text_words)}
    by_source = [
        (1 - _LOCAL) * match.similarity + _LOCAL * (1 + ((before, word) in known) + ((word, after) in known)) / 3
        if word in known
        else 0.0
        for before, word, after in zip(match_words, match_words[1:], match_words[2:], strict=False)
    ]
    links = link_tokens(lexicon.affinities(sources, [token[0] for token in targets]))
    linked = np.flatnonzero(links >= 0)
    # A word with no link gets a weight between those of its linked neighbours.
    linked_weights = [match.similarity, *(by_source[link] for link in links[linked]), match.similarity]
    by_target = np.interp(range(len(targets)), [-1, *linked, len(targets)], linked_weights)
    match_weights = np.full(len(match.target), match.similarity)
    for token, weight in zip(targets, by_target, strict=True):
        match_weights[token.start() : token.end()] = weight
    return match._replace(match_weights=tuple(match_weights.tolist()))
