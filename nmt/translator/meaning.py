"""Finds the words that a translation has lost or invented, and has a lost crucial word put back.

A word has a gap if the other side shows none of the counterparts that the corpus gives it. For a word that was counted,
that is proof enough. For any other the network is asked: if the translation is about as likely when the source lacks
the word, the network has ignored it (Vamvas and Sennrich 2022).
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import regex

from nmt.backends.protocol import Backend, Ids
from nmt.search.beam import Hypothesis
from nmt.stages.counterparts import (
    ANY_WORD,
    APOSTROPHES,
    SHORTEST_PART,
    Counterparts,
    Group,
    Table,
    is_short,
    traces,
    words_of,
)
from nmt.stages.protection.surroundings import lost_links
from nmt.stages.stage import Segment
from nmt.symbols import END
from nmt.text.words import stem_hash
from nmt.tokenizer import Tokenizers
from nmt.translator.decoding import force_all
from nmt.translator.mending import Mender

_OMITTED_SHARE, _ADDED_SHARE = 0.4, 0.5  # of a text's letters
_FEWEST_WORDS = 2
_IGNORED = 2.0  # a word that adds less than this to the translation's log-probability has not been translated
_IGNORED_BY_PUBLIC_MODEL = -2.0  # such a model rightly skips `is`, and finds a line far likelier without a lost word
_MOST_ASKED = 2  # words of one segment
_MOST_COST, _MOST_COST_IF_COMMON = 13.0, 6.0  # a mend may lower the log-probability by this
_COMMON_SHARE = 0.2  # of the vocabulary, which lists the commonest subwords first
_MOST_FAULTS = 5  # a translation with more is not worth mending
_PREFIX_LENGTHS, _SMALL_WORD_LENGTHS, _LONGEST_COMPOUND = (2, 3), (4, 5), 6  # letters
_DOUBLED = regex.compile(r"\b(\p{L}{4,}+)(?: \1\b)+")  # a shorter word may rightly come twice, as `die die` does
Search = Callable[[list[Segment], Sequence[Ids]], list[list[Hypothesis]]]


class Reviewed(NamedTuple):
    """Holds a translation, with the words that it has lost and those that it has invented."""

    hypothesis: Hypothesis
    omitted: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    is_mended: bool = False
    taught: tuple[str, ...] = ()
    """These words of the source are translated as in a correction, and not as in the corpus."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Returns the codes that flag the translation. A mended one stays flagged, since its word may be misplaced."""
        if not (self.omitted or self.added or self.is_mended):
            return ()
        codes = {"omitted": self.omitted, "added": self.added, "repaired": self.is_mended}
        return tuple(code for code, applies in codes.items() if applies)


class _Gap(NamedTuple):
    """Describes a word whose counterpart the other side lacks."""

    place: int
    """This is the word's index among the words of its text."""
    word: str
    group: Group | None
    """This is the group that is lacking, or None if nothing is known of the word."""
    is_crucial: bool = False
    is_sure: bool = False
    """This is true if the network need not be asked."""
    rest: str = ""
    """This part of the word has been translated, as `happy` of `unhappy`."""

    @property
    def matters(self) -> bool:
        return self.is_crucial or bool(self.group and self.group.is_regular)


class _Comparison(NamedTuple):
    """Holds a segment and a translation of it, as the network has them, with the gaps of each."""

    segment: Segment
    hypothesis: Hypothesis
    text: str
    lost: list[_Gap]
    new: list[_Gap]
    is_mended: bool = False
    taught: tuple[str, ...] = ()

    @property
    def strange(self) -> int:
        """Counts the translation's words that are unknown, or that matter and have nothing behind them."""
        return sum(gap.matters or not gap.group for gap in self.new)

    @property
    def faults(self) -> int:
        """Counts the lost words that matter, and the strange ones."""
        return sum(gap.matters for gap in self.lost) + self.strange


class Meaning:
    """Compares the words of segments with those of their translations. No result depends on the other segments."""

    def __init__(
        self, backend: Backend, tokenizers: Tokenizers, counterparts: Counterparts, is_public: bool = False
    ) -> None:
        self._backend, self._tokenizers, self._counterparts = backend, tokenizers, counterparts
        self._is_public, self._ignored = is_public, _IGNORED_BY_PUBLIC_MODEL if is_public else _IGNORED
        self._mender = Mender(counterparts, tokenizers.target)

    def review(
        self, segments: Sequence[Segment], results: Sequence[list[Hypothesis]], search: Search | None, checks: bool
    ) -> list[list[Reviewed]]:
        """Mends each segment's best hypothesis where it can, and then checks them all if it `checks`.

        Mending may need to `search` again. Without that function, as for random draws, nothing is mended.
        """
        compared = [
            [self._compare(segment, self._without_echo(segment, each)) for each in its]
            for segment, its in zip(segments, results, strict=True)
        ]
        if search:
            found = [its for its in compared if its]
            for its, mended in zip(found, self._mended([its[0] for its in found], search), strict=True):
                if mended:  # it goes first, and the list keeps its length
                    first = self._compare(its[0].segment, mended)._replace(is_mended=True)
                    its[:] = [first, *(each for each in its if each.text != first.text)][: len(its)]
        if not checks:
            return [[Reviewed(each.hypothesis, is_mended=each.is_mended) for each in its] for its in compared]
        comparisons = list(chain.from_iterable(compared))
        reviewed = map(
            self._reviewed, comparisons, self._confirmed(comparisons, list(map(self._suspects, comparisons)))
        )
        return [list(islice(reviewed, len(its))) for its in compared]

    def _without_echo(self, segment: Segment, hypothesis: Hypothesis) -> Hypothesis:
        """Drops the second of a corrected word that stands twice in a row.

        The network may not know that word for the translation of its source word. It then starts on that again, and
        the correction's votes give the same word.
        """
        if not segment.corrections or _DOUBLED.search(segment.text):
            return hypothesis
        text = self._tokenizers.target.decode(hypothesis.tokens)
        targets = [target for _, target in segment.corrections]

        def once(doubled: regex.Match[str]) -> str:
            is_echo = any(doubled[1] in each for each in targets) and not any(doubled[0] in each for each in targets)
            return doubled[1] if is_echo else doubled[0]

        single = _DOUBLED.sub(once, text)
        if single == text or not segment.prefix.admits(single):
            return hypothesis
        (ids,) = self._tokenizers.target.encode([single])
        return hypothesis._replace(tokens=ids[:-1], log_prob=self._log_probs([segment.network_text], [ids])[0])

    def _reviewed(self, each: _Comparison, lost: list[_Gap]) -> Reviewed:
        source, new = each.segment.text, self._invented(each) if each.new else []
        omitted = _spelt(lost, source) if _is_serious(lost, source, _OMITTED_SHARE) else ()
        # An unseen word such as `Nobody` may have been taken for a name, and copied.
        table, names = self._counterparts.source, filter(str.istitle, each.segment.labels)
        omitted += tuple(name for name in names if _holds_lost_word(table, name, each.text))
        added = _spelt(new, each.text) if _is_serious(new, each.text, _ADDED_SHARE) else _left_over(each)
        return Reviewed(each.hypothesis, omitted, added, each.is_mended, each.taught)

    def _invented(self, each: _Comparison) -> list[_Gap]:
        """Returns the added words that matter. The network cannot be asked, so one guessed word is never enough.

        Nor is a counted one, if it may translate an unknown word or a prefix, as `nicht` does that of `unmerged`.
        """
        new, table = [gap for gap in each.new if gap.matters], self._counterparts.source
        if self._is_public:  # a lexicon that was made from embeddings lacks too many links
            new = [gap for gap in new if gap.is_sure]
        if any(gap.is_crucial for gap in new):
            is_explained = any(not gap.group or _rests(table, gap.word) for gap in each.lost)
            return [gap._replace(is_crucial=gap.is_crucial and gap.is_sure and not is_explained) for gap in new]
        return new

    def _is_common(self, word: str) -> bool:
        """Tells whether the network has seen a word so often that its opinion on it counts."""
        source = self._tokenizers.source
        return self._is_public or max(source.encode([word.lower()])[0]) < _COMMON_SHARE * len(source)

    def _mended(self, comparisons: Sequence[_Comparison], search: Search) -> list[Hypothesis | None]:
        """Returns each translation with its lost crucial word put in, or None if it has none or cannot be mended."""
        bases = self._bases(comparisons, search)
        trials = [
            (index, text, cost)
            for index, (base, gap) in bases.items()
            if gap.group
            for text, cost in self._mender.trials(base.segment.text, gap.place, gap.group, base.text)
            if base.segment.prefix.admits(text)
        ]
        targets = self._tokenizers.target.encode([text for _, text, _ in trials])
        log_probs = self._log_probs([comparisons[index].segment.network_text for index, _, _ in trials], targets)
        mended: list[Hypothesis | None] = [None] * len(comparisons)
        to_beat = {
            index: base.hypothesis.log_prob - (_MOST_COST_IF_COMMON if self._is_common(gap.word) else _MOST_COST)
            for index, (base, gap) in bases.items()
        }
        for (index, _, cost), ids, log_prob in zip(trials, targets, log_probs, strict=True):
            if log_prob - cost > to_beat[index]:
                to_beat[index] = log_prob - cost
                mended[index] = comparisons[index].hypothesis._replace(tokens=ids[:-1], log_prob=log_prob)
        return mended

    def _bases(self, comparisons: Sequence[_Comparison], search: Search) -> dict[int, tuple[_Comparison, _Gap]]:
        """Returns by index each translation that lacks one crucial word and can take it, with that word's gap.

        A word that the network hardly knows may derail it. So where other words are wrong too, the source is translated
        again without that word, and the result is taken if it has fewer faults.
        """
        gaps = {index: gap for index, each in enumerate(comparisons) if (gap := _only_crucial(each))}
        gaps = {index: gap for index, gap in gaps.items() if gap.group and self._mender.can_mend(gap.word, gap.group)}
        derailed = [index for index in gaps if comparisons[index].faults > 1 and not self._is_common(gaps[index].word)]
        shorter = [_without(comparisons[index].segment, gaps[index]) for index in derailed]
        sources = self._tokenizers.source.encode([segment.network_text for segment in shorter])
        results = search(shorter, sources) if shorter else []
        bases = {}
        for index, hypotheses in zip(derailed, results, strict=True):
            for base in (self._compare(comparisons[index].segment, each) for each in hypotheses[:1]):
                if base.faults < comparisons[index].faults and _only_crucial(base) == gaps[index]:
                    bases[index] = base, gaps[index]
        # A word that nothing accounts for may carry the negation, which a second one would undo. The network is asked.
        first = [index for index in gaps if index not in bases]
        asked = [[gaps[i]._replace(is_sure=not comparisons[i].strange)] for i in first]
        for index, confirmed in zip(first, self._confirmed([comparisons[i] for i in first], asked), strict=True):
            if confirmed:
                bases[index] = comparisons[index], gaps[index]
        return {index: (base, gap) for index, (base, gap) in bases.items() if base.faults <= _MOST_FAULTS}

    def _compare(self, segment: Segment, hypothesis: Hypothesis) -> _Comparison:
        text = self._tokenizers.target.decode(hypothesis.tokens)
        source, target = words_of(segment.text), words_of(text)
        lost, new = self._gaps_of(source, target)
        gaps, taught = lost, tuple[str, ...]()
        if segment.corrections:
            excused, learnt = self._taught(segment.corrections, lost, target)
            gaps, new = [gap for gap in lost if gap.word not in excused], [gap for gap in new if gap.word not in learnt]
            taught = tuple(excused)
        for link, _ in lost_links(segment.text, text, segment.labels):  # without its `of`, `2 of 300` is another number
            place = len(words_of(segment.text[: link.end()])) - 1
            for group in self._counterparts.source.groups(source[place])[:1]:
                gaps = [*(gap for gap in gaps if gap.place != place), _Gap(place, source[place], group, True, True)]
        return _Comparison(segment, hypothesis, text, gaps, new, taught=taught)

    def _gaps_of(self, source: list[str], target: list[str]) -> tuple[list[_Gap], list[_Gap]]:
        counterparts = self._counterparts
        return list(_gaps(counterparts.source, source, target)), list(_gaps(counterparts.target, target, source))

    def _taught(
        self, corrections: Sequence[tuple[str, str]], lost: list[_Gap], target: list[str]
    ) -> tuple[set[str], set[str]]:
        """Returns the words of each side whose gaps a correction has too, since the user words them in another way.

        A crucial word is excused only by all of that correction's unusual words, as any of them may be its translation.
        """
        taught, learnt = set[str](), set[str]()
        for pair in corrections if lost else ():
            source_words, target_words = map(words_of, pair)
            if any(gap.word in source_words for gap in lost):
                approved, unusual = ({gap.word for gap in gaps} for gaps in self._gaps_of(source_words, target_words))
                taken_up = unusual.intersection(target)
                words = {
                    gap.word for gap in lost if gap.word in approved and (taken_up == unusual or not gap.is_crucial)
                }
                if words and taken_up:
                    taught, learnt = taught | words, learnt | taken_up
        return taught, learnt

    def _suspects(self, each: _Comparison) -> list[_Gap]:
        """Returns the lost words that would be worth a warning."""
        if not each.lost:
            return []
        gaps = [_weighed(self._counterparts.source, gap, each.text, self._is_public) for gap in each.lost]
        # A rare particle may derail the network, which then seems to have used it. So the lexicon's word is taken.
        gaps = [
            gap._replace(is_crucial=True, is_sure=True)
            if gap.group and not gap.is_sure and is_short(gap.word) and not self._is_common(gap.word)
            else gap
            for gap in gaps
        ]
        gaps = [gap for gap in gaps if gap.matters]
        return gaps if _is_serious(gaps, each.segment.text, _OMITTED_SHARE) else []

    def _confirmed(self, comparisons: Sequence[_Comparison], suspects: Sequence[list[_Gap]]) -> list[list[_Gap]]:
        """Keeps the gaps that are sure, and those of a few others whose words the network has ignored.

        Each question is a pass of the network. So a word is asked about only while the answers can lead to a warning.
        """
        confirmed = [[gap for gap in gaps if gap.is_sure] for gaps in suspects]
        unsure = {
            index: sorted((gap for gap in gaps if not gap.is_sure), key=lambda gap: not gap.is_crucial)[:_MOST_ASKED]
            for index, gaps in enumerate(suspects)
            if gaps
        }
        for _ in range(_MOST_ASKED):
            asked = [
                (index, gaps.pop(0))
                for index, gaps in unsure.items()
                if gaps and _is_serious(confirmed[index] + gaps, comparisons[index].segment.text, _OMITTED_SHARE)
            ]
            sources = [_without(comparisons[index].segment, gap).network_text for index, gap in asked]
            targets = [[*comparisons[index].hypothesis.tokens, END] for index, _ in asked]
            floors = [comparisons[index].hypothesis.log_prob - self._ignored for index, _ in asked]
            for (index, gap), log_prob, floor in zip(
                asked, self._log_probs(sources, targets, floors), floors, strict=True
            ):
                if log_prob > floor:
                    confirmed[index].append(gap)
        return confirmed

    def _log_probs(self, sources: Sequence[str], targets: Sequence[Ids], *floors: Sequence[float]) -> list[float]:
        """Returns each target's log-probability. Of one below its floor, if those are given, only that is sure."""
        if not sources:
            return []
        ids = self._tokenizers.source.encode(sources)
        by_token = force_all(self._backend, self._backend.log_probs, ids, targets, *floors)
        return [float(log_probs.sum()) for log_probs in by_token]


def _gaps(table: Table, words: list[str], others: list[str]) -> Iterator[_Gap]:
    """Yields the words whose counterparts are not among the other side's words."""
    shown = traces(others)
    for place, word in enumerate(words):
        groups = table.groups(word)
        for group in groups:
            if group.usual[0] in shown:  # as it mostly is
                continue
            if shown.isdisjoint(group.stems) and shown.isdisjoint(table.in_phrase(words, place, group)):
                # The `can` of `can't` is not translated as it is on its own.
                is_bound = place + 1 < len(words) and words[place + 1][0] in APOSTROPHES
                yield _Gap(place, word, group, group.is_crucial and not is_bound, group.is_counted)
        if not groups and stem_hash(word) not in shown:
            yield _Gap(place, word, None)


def _weighed(table: Table, gap: _Gap, translation: str, is_public: bool) -> _Gap:
    """Makes a gap crucial if its word may be a negation that the corpus says little of, or that is only a prefix."""
    word, is_known = gap.word, bool(gap.group and gap.group.is_counted)
    if gap.is_crucial or (is_known and not gap.matters):
        return gap
    # A public model's lexicon has parts of words in several languages, so `found` would seem to hold `und`.
    if not is_known and not is_public and _holds_lost_word(table, word, translation):
        return gap._replace(is_crucial=True, is_sure=True)
    for rest, group in _rests(table, word):
        if group.usual[0] in map(stem_hash, words_of(translation)):
            return gap._replace(is_crucial=True, is_sure=False, rest=rest)
        if not gap.group and group.is_regular:
            return gap._replace(is_crucial=True)
    return gap._replace(is_crucial=not gap.group and len(word) in _SMALL_WORD_LENGTHS)


def _rests(table: Table, word: str) -> list[tuple[str, Group]]:
    """Returns each known word that is left if a prefix is taken off this one, with its first group."""
    rests = (word[cut:] for cut in _PREFIX_LENGTHS if len(word) - cut >= SHORTEST_PART)
    return [(rest, group) for rest in rests for group in table.groups(rest)[:1]]


def _holds_lost_word(table: Table, word: str, translation: str) -> bool:
    """Tells whether a word is made of two known ones, as `cannot` is, of which one is crucial and has been lost."""
    for cut in range(2, min(len(word) - 2, _LONGEST_COMPOUND)):
        if (starts := table.groups(word[:cut])) and (ends := table.groups(word[cut:])):
            crucial = (group for group in starts + ends if group.is_crucial)
            if any(group.stems.isdisjoint(traces(words_of(translation))) for group in crucial):
                return True
    return False


def _left_over(each: _Comparison) -> tuple[str, ...]:
    """Returns the words that the network has kept from its match, in the place of a word that the source has."""
    if not each.segment.match or not any(gap.matters for gap in each.lost):
        return ()
    matched = words_of(each.segment.match.target)
    return _spelt([gap for gap in each.new if gap.matters and gap.is_sure and gap.word in matched], each.text)


def _only_crucial(each: _Comparison) -> _Gap | None:
    """Returns the gap of the crucial word that a translation has lost, if there is just one and it was counted.

    The lexicon alone takes many a preposition for crucial, and putting one in would spoil a good line.
    """
    crucial = [gap for gap in each.lost if gap.is_crucial]
    return crucial[0] if len(crucial) == 1 and crucial[0].is_sure else None


def _is_serious(gaps: list[_Gap], text: str, share: float) -> bool:
    """Tells whether one of the words is crucial, or they are a large share of the text."""
    if not gaps or any(gap.is_crucial for gap in gaps):
        return bool(gaps)
    lengths = {gap.place: len(gap.word) for gap in gaps}.values()
    return len(lengths) >= _FEWEST_WORDS and sum(lengths) >= share * sum(map(len, words_of(text)))


def _spelt(gaps: list[_Gap], text: str) -> tuple[str, ...]:
    """Returns the gaps' words in the text's order. One such as `'t` comes with the word that it is bound to."""
    words = list(ANY_WORD.finditer(text))
    ranges = {}
    for place in sorted({gap.place for gap in gaps}):
        is_bound = words[place][0][0] in APOSTROPHES
        ranges[words[place - is_bound].start()] = words[place].end()
    return tuple(text[start:end] for start, end in ranges.items())


def _without(segment: Segment, gap: _Gap) -> Segment:
    """Returns the segment without the gap's word, or without the part of it that is lost."""
    start, end = next(islice(ANY_WORD.finditer(segment.text), gap.place, None)).span()
    before, after = segment.text[:start], segment.text[end:]
    return segment.having(text=before + gap.rest + after if gap.rest else (before.rstrip() + after).lstrip())
