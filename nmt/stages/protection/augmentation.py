"""Teaches slots: a copy of a pair in which a few surely aligned words have become slots on both sides."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from random import Random
from typing import NamedTuple

from nmt.stages.protection.alignment import Alignment, align
from nmt.stages.protection.lexicon import Lexicon
from nmt.symbols import SLOTS
from nmt.text.words import TOKEN

_MOST_CELLS = 12_000_000  # of source by target tokens, which bounds the alignment's time and memory
_ENOUGH_VARIANTS = 6000
_SLOT_COUNTS = (1, 1, 1, 1, 2, 2, 3, 3, 4)
_COMMON = 0.001  # a word with a larger share of the text is picked less often: it is less like a name
_OPENING, _WITH_WORD_BEFORE, _EXTRA_AT_END = 0.2, 0.3, 0.08
Tokens = tuple[Sequence[str], Sequence[str]]


class Link(NamedTuple):
    """Ranges of tokens that translate each other."""

    source: range
    target: range


def make_variants(pairs: Sequence[tuple[str, str]], seed: int) -> tuple[Lexicon, dict[int, tuple[str, str]]]:
    """The lexicon, and a variant by the index of its pair, for the pairs that allow one."""
    random, cells = Random(seed), 0
    chosen: dict[int, Tokens] = {}
    for index in random.sample(range(len(pairs)), len(pairs)):
        source, target = (tuple(TOKEN.findall(side)) for side in pairs[index])
        cells += len(source) * len(target)
        if cells > _MOST_CELLS and chosen:
            break
        if source and target:
            chosen[index] = source, target
    if not chosen:
        return align([["."]], [["."]]).lexicon, {}
    sources, targets = zip(*chosen.values(), strict=True)
    alignment = align(sources, targets)
    counts = Counter(chain.from_iterable(sources))
    common = _COMMON * counts.total()
    odds = {word: min(1.0, common / count) ** 0.75 for word, count in counts.items()}
    variants = {}
    for row, (index, tokens) in enumerate(islice(chosen.items(), max(_ENOUGH_VARIANTS, len(pairs) // 5))):
        if links := list(_links(tokens, alignment, row)):
            picked = _pick(links, [odds[tokens[0][link.source[-1]]] for link in links], random)
            variants[index] = _with_slots(pairs[index], tokens, picked, random)
    return alignment.lexicon, variants


def _links(tokens: Tokens, alignment: Alignment, row: int) -> Iterator[Link]:
    """Two words that chose each other, each with its neighbours that chose the same."""
    of_source, of_target = alignment.of_source[row].tolist(), alignment.of_target[row].tolist()
    for source, target in enumerate(of_source):
        if (
            target >= 0
            and of_target[target] == source
            and tokens[0][source].isalnum()
            and tokens[0][source] not in SLOTS
        ):
            first_source, first_target = of_source.index(target), of_target.index(source)
            sources = range(first_source, first_source + of_source.count(target))
            targets = range(first_target, first_target + of_target.count(source))
            if (
                of_source[sources[-1]] == target
                and of_target[targets[-1]] == source
                and len(sources) + len(targets) <= 4
            ):
                yield Link(sources, targets)


def _pick(links: list[Link], odds: list[float], random: Random) -> list[Link]:
    """A name or a placeholder often stands for a word with its article, and often opens the sentence."""

    def adjoins(index: int) -> bool:
        before, link = links[index - 1], links[index]
        return index > 0 and (before.source.stop, before.target.stop) == (link.source.start, link.target.start)

    ranges = []
    if random.random() < _OPENING and len(links) > 1 and links[0].source.start == 0 and adjoins(1):
        ranges.append((0, 2 if len(links) > 2 and odds[1] < 1 and adjoins(2) and random.random() < 0.3 else 1))
    for index in random.choices(range(len(links)), odds, k=random.choice(_SLOT_COUNTS) - len(ranges)):
        ranges.append((index - (adjoins(index) and random.random() < _WITH_WORD_BEFORE), index))
    picked: list[Link] = []
    for first, last in ranges:
        link = Link(*(range(start.start, end.stop) for start, end in zip(links[first], links[last], strict=True)))
        if not any(set(mine) & set(theirs) for other in picked for mine, theirs in zip(link, other, strict=True)):
            picked.append(link)
    return picked


def _with_slots(pair: tuple[str, str], tokens: Tokens, links: list[Link], random: Random) -> tuple[str, str]:
    """The new slots are numbered with those that the pair has, in source order. Some start late, so all are learnt."""
    new = [chr(0xF0000 + index) for index in range(len(links) + 1)]  # private characters, until the numbering
    has_extra = random.random() < _EXTRA_AT_END and not any(side[-1].isalnum() for side in tokens)
    texts = []
    for side, (text, own) in enumerate(zip(pair, tokens, strict=True)):
        places, end = [], 0
        for token in own:
            start = text.index(token, end)
            places.append((start, end := start + len(token)))
        edits = [
            (places[link[side][0]][0], places[link[side][-1]][1], symbol)
            for link, symbol in zip(links, new, strict=False)
        ]
        edits += [(places[-1][0], places[-1][0], f" {new[-1]}")] if has_extra else []  # as an emoji may be
        for start, end, symbol in sorted(edits, reverse=True):
            text = text[:start] + symbol + text[end:]
        texts.append(text)
    source_slots, target_slots = ([each for each in text if each in SLOTS or each in new] for text in texts)
    if sorted(source_slots) != sorted(target_slots):  # a link took a slot with it
        return pair
    first = random.choice([0, random.randrange(len(SLOTS))])
    table = {ord(old): SLOTS[(first + index) % len(SLOTS)] for index, old in enumerate(dict.fromkeys(source_slots))}
    return texts[0].translate(table), texts[1].translate(table)
