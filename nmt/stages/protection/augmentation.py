"""Makes the training pairs that teach the network to copy slots, since a corpus may have few spans of its own.

A variant is a copy of a pair in which a few reliably aligned words have become slots on both sides:
`A dog runs. / Ein Hund rennt.` gives `A ⓵ runs. / Ein ⓵ rennt.`
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

from nmt.stages.protection.alignment import Alignment, align
from nmt.stages.protection.lexicon import Lexicon
from nmt.symbols import SLOTS
from nmt.text.words import TOKEN

_MAX_CELLS = (
    12_000_000  # source tokens times target tokens, over all pairs. This bounds the alignment's time and memory
)
_ENOUGH_VARIANTS = 6000
_SLOT_COUNTS = (1, 1, 1, 1, 2, 2, 3, 3, 4)
_COMMON = 0.001  # a word with a larger share of the text is picked less often: it is less like a name
_OPENING, _WITH_WORD_BEFORE, _EXTRA_AT_END = 0.2, 0.3, 0.08  # the probabilities of these kinds of slot
Tokens = tuple[Sequence[str], Sequence[str]]


class Link(NamedTuple):
    """Holds a range of source tokens, and the range of target tokens that translates it."""

    source: range
    target: range


def align_sample(pairs: Sequence[tuple[str, str]], random: Random) -> tuple[dict[int, Tokens], Alignment]:
    """Aligns a sample of the pairs. Returns the tokens of each pair in it, by the pair's index, and their alignment."""
    chosen: dict[int, Tokens] = {}
    cells = 0
    for index in random.sample(range(len(pairs)), len(pairs)):
        source, target = (tuple(TOKEN.findall(side)) for side in pairs[index])
        cells += len(source) * len(target)
        if cells > _MAX_CELLS and chosen:
            break
        if source and target:
            chosen[index] = source, target
    sources, targets = zip(*chosen.values() or [(["."], ["."])], strict=True)
    return chosen, align(sources, targets)


def make_variants(pairs: Sequence[tuple[str, str]], seed: int) -> tuple[Lexicon, dict[int, tuple[str, str]]]:
    """Aligns a sample of the pairs. Returns the lexicon, and a variant for each pair that allows one, by index."""
    random = Random(seed)
    chosen, alignment = align_sample(pairs, random)
    counts = Counter(word for source, _ in chosen.values() for word in source)
    common = _COMMON * counts.total()
    weights = {word: min(1.0, common / count) ** 0.75 for word, count in counts.items()}
    variants = {}
    for row, (index, tokens) in enumerate(islice(chosen.items(), max(_ENOUGH_VARIANTS, len(pairs) // 5))):
        if links := list(_links(tokens[0], alignment, row)):
            picked = _pick(links, [weights[tokens[0][link.source[-1]]] for link in links], random)
            variants[index] = _with_slots(pairs[index], tokens, picked, random)
    return alignment.lexicon, variants


def _links(words: Sequence[str], alignment: Alignment, row: int) -> Iterator[Link]:
    """Yields each two words that are aligned both ways, with any neighbours that are aligned to the same words."""
    of_source, of_target = alignment.of_source[row].tolist(), alignment.of_target[row].tolist()
    for source, target in enumerate(of_source):
        if target < 0 or of_target[target] != source or not words[source].isalnum() or words[source] in SLOTS:
            continue
        first_source, first_target = of_source.index(target), of_target.index(source)
        sources = range(first_source, first_source + of_source.count(target))
        targets = range(first_target, first_target + of_target.count(source))
        if of_source[sources[-1]] == target and of_target[targets[-1]] == source and len(sources) + len(targets) <= 4:
            yield Link(sources, targets)


def _pick(links: list[Link], weights: list[float], random: Random) -> list[Link]:
    """Draws the links that become slots. As a real name does, one may replace an article too, or open the sentence."""

    def adjoins(index: int) -> bool:
        before, link = links[index - 1], links[index]
        return index > 0 and (before.source.stop, before.target.stop) == (link.source.start, link.target.start)

    ranges = []  # the first and the last link of each slot
    if random.random() < _OPENING and len(links) > 1 and links[0].source.start == 0 and adjoins(1):
        ranges.append((0, 2 if len(links) > 2 and weights[1] < 1 and adjoins(2) and random.random() < 0.3 else 1))
    for index in random.choices(range(len(links)), weights, k=random.choice(_SLOT_COUNTS) - len(ranges)):
        ranges.append((index - 1 if adjoins(index) and random.random() < _WITH_WORD_BEFORE else index, index))
    picked: list[Link] = []
    for first, last in ranges:
        link = Link(*(range(start.start, end.stop) for start, end in zip(links[first], links[last], strict=True)))
        if not any(set(new) & set(old) for other in picked for new, old in zip(link, other, strict=True)):
            picked.append(link)
    return picked


def _with_slots(pair: tuple[str, str], tokens: Tokens, links: list[Link], random: Random) -> tuple[str, str]:
    """Replaces the links by slots, and numbers these together with the pair's other slots in source order."""
    new = [chr(0xF0000 + index) for index in range(len(links) + 1)]  # private characters, until the numbering
    has_extra = random.random() < _EXTRA_AT_END and not any(side[-1].isalnum() for side in tokens)
    texts = []
    for side, text in enumerate(pair):
        starts, ends = [], [0]  # token i ends at ends[i + 1]
        for token in tokens[side]:
            starts.append(text.index(token, ends[-1]))
            ends.append(starts[-1] + len(token))
        edits = [(starts[link[side].start], ends[link[side].stop], new[index]) for index, link in enumerate(links)]
        if has_extra:  # before the full stop, where an emoji may be
            edits.append((starts[-1], starts[-1], f" {new[-1]}"))
        for start, end, symbol in sorted(edits, reverse=True):
            text = text[:start] + symbol + text[end:]
        texts.append(text)
    source_slots, target_slots = ([char for char in text if char in SLOTS or char in new] for text in texts)
    if sorted(source_slots) != sorted(target_slots):  # a link took a slot with it
        return pair
    first = random.choice([0, random.randrange(len(SLOTS))])  # some start late, so that every slot is learnt
    table = {ord(old): SLOTS[(first + index) % len(SLOTS)] for index, old in enumerate(dict.fromkeys(source_slots))}
    return texts[0].translate(table), texts[1].translate(table)
