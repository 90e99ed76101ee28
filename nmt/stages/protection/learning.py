"""Learns the corpus statistics by counting, before a model is trained."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from nmt.stages.protection.lexicon import Lexicon
from nmt.stages.protection.marking import span_class
from nmt.stages.protection.statistics import (
    Conventions,
    CorpusStatistics,
    NumberStyle,
    case_key,
    digits_of,
    repeated_words,
    word_classes,
)
from nmt.text.quantities import LONGEST_UNIT
from nmt.text.sentences import abbreviations_of
from nmt.text.shapes import LITERAL, shaped_tokens
from nmt.text.spans import find_spans, replace_spans
from nmt.text.words import WORD, has_words, hashed, letter_case
from nmt.tokenizer import Tokenizer

_NEARLY_ALL, _RARE_ENDING = 0.85, 0.01  # shares of the pairs
_RARE_WORD, _FREQUENT_WORD, _FREQUENT_NAME = 2, 3, 20  # occurrences
_MIN_SPANS, _MOSTLY_TRANSLATED = 10, 0.35
_KEPT_CASE = 12  # so many translations keep the case of the first letter, for each one that changes it
_MIN_CHANGED, _OFTEN = 5, 0.3  # distinct tokens of a shape, and their share
_MOSTLY_COPIED = 0.55
_PRIOR_WORDS = 4  # how many words' worth of evidence the wider class counts for in a narrower one


def learn_statistics(pairs: Sequence[tuple[str, str]], tokenizer: Tokenizer) -> CorpusStatistics:
    """Returns the statistics of these pairs, with an empty lexicon. That is learnt later, from pairs with slots."""
    openers: Counter[str] = Counter()
    inner: Counter[str] = Counter()  # only inside a sentence does a capital say something about the word
    sentences = []
    for source, target in pairs:
        words = WORD.findall(replace_spans(source, find_spans(source), lambda _: " "))
        openers.update(words[:1])
        inner.update(words[1:])
        sentences.append((words, target))
    counts = inner + openers
    copied = Counter(
        word for words, target in sentences for word in words if counts[word] < _FREQUENT_NAME and _has(target, word)
    )

    endings = Counter(source[-1] for source, _ in pairs)
    stop, stops = endings.most_common(1)[0]
    cased = [source[0] for source, _ in pairs if source[0].lower() != source[0].upper()]
    in_capitals = [word for word, count in counts.items() if word.isupper() and count >= _FREQUENT_WORD]
    suffixes = Counter(word[-1] for word in inner if len(word) > 4 and word[:-1] in inner)
    translated_kinds, numbers = _span_statistics(pairs)
    conventions = Conventions(
        usual=_usual_forms(inner),
        often_capitals=sorted(map(case_key, in_capitals)),
        characters=Counter("".join(source for source, _ in pairs)),
        capitalises=sum(map(str.isupper, cased)) > _NEARLY_ALL * len(pairs),
        full_stop=stop if stops > _NEARLY_ALL * len(pairs) and not stop.isalnum() else "",
        rare_endings="".join(mark for mark in "?!:…" if endings[mark] < _RARE_ENDING * len(pairs)),
        suffix=max(suffixes, key=suffixes.__getitem__, default=""),
        copy_rates=_copy_rates([word for word in inner if counts[word] <= _RARE_WORD], copied, tokenizer),
        translated_kinds=translated_kinds,
        numbers=numbers,
        first_letters=_kept_first_letters(pairs),
        abbreviations=abbreviations_of((source for source, _ in pairs), counts),
        prose_shapes=_prose_shapes(pairs),
    )
    lexicon = Lexicon(np.zeros(0, np.uint64), np.zeros(0, np.float16))
    names = frozenset(map(hashed, _names(counts, copied, conventions.copy_rates)))
    return CorpusStatistics(conventions, frozenset(map(hashed, counts)), names, lexicon, repeated_words(pairs))


def _kept_first_letters(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """Lists the cases of a source's first letter that its translation nearly always starts with too."""
    counts = Counter((letter_case(source[0]), letter_case(target[:1])) for source, target in pairs)
    cases = (("upper", "lower"), ("lower", "upper"))
    return [case for case, other in cases if counts[case, case] >= max(_MIN_SPANS, _KEPT_CASE * counts[case, other])]


def _has(text: str, word: str) -> bool:
    """Tells whether the text has the word. A short one must stand alone, since it may be inside another by chance."""
    return word in text and (len(word) > LONGEST_UNIT or word in WORD.findall(text))


def _names(counts: Counter[str], copied: Counter[str], copy_rates: dict[str, float]) -> Iterator[str]:
    """Yields the words that translations copy, and that are too rare for the network to learn that."""
    for word, count in counts.items():
        is_rare = word.islower() and count <= _RARE_WORD and word.title() not in counts
        if is_rare and copy_rates.get(word_classes(word.title(), 1)[0], 0) >= _MOSTLY_COPIED:
            yield word.title()  # one `mike` says nothing against `Mike`
        is_lower = word == word.lower()
        is_name_or_unit = len(word) <= LONGEST_UNIT if is_lower else counts[word.lower()] <= max(count, _RARE_WORD)
        if len(word) > 1 and is_name_or_unit and copied[word] >= _MOSTLY_COPIED * count:
            yield word


def _usual_forms(counts: Counter[str]) -> dict[str, str]:
    """Returns the commonest spelling of each frequent word that is not usually in lower case."""
    commonest = {case_key(word): (word, count) for word, count in reversed(counts.most_common())}
    return {key: word for key, (word, count) in commonest.items() if word != key and count >= _FREQUENT_WORD}


def _copy_rates(rare: list[str], copied: Counter[str], tokenizer: Tokenizer) -> dict[str, float]:
    """Returns the share of rare words that are copied, by word class. It predicts what happens to unseen words."""
    seen: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    for word, ids in zip(rare, tokenizer.encode(rare) if rare else [], strict=True):
        for word_class in word_classes(word, len(ids) - 1):
            seen[word_class] += 1
            kept[word_class] += word in copied
    rates: dict[str, float] = {}
    for word_class in sorted(seen, key=len):  # a wide class comes before the narrow ones whose prior it is
        prior = rates.get(word_class.rpartition(" ")[0], 0.0 if "lower" in word_class else 1.0)
        rates[word_class] = round((kept[word_class] + _PRIOR_WORDS * prior) / (seen[word_class] + _PRIOR_WORDS), 3)
    return rates


def _span_statistics(pairs: Sequence[tuple[str, str]]) -> tuple[list[str], NumberStyle]:
    """Returns the kinds of span that the corpus translates and does not copy, and how it writes numbers."""
    seen: dict[str, set[str]] = defaultdict(set)  # distinct ones, so that one odd span cannot speak for its kind
    kept: dict[str, set[str]] = defaultdict(set)
    numbers = []
    for source, target in pairs:
        if not (spans := find_spans(source)):
            continue
        written = {digits_of(span.text): span.text for span in find_spans(target) if span.kind == "number"}
        for span in spans:
            counterpart = written.get(digits_of(span.text)) if span.kind == "number" else None
            if counterpart:
                numbers.append((span.text, counterpart))
            seen[span_class(span)].add(span.text)
            if counterpart or span.text in target:
                kept[span_class(span)].add(span.text)
    frequent = [kind for kind in ("number", "code", "bracketed") if len(seen[kind]) >= _MIN_SPANS]
    translated = [kind for kind in frequent if len(kept[kind]) < _MOSTLY_TRANSLATED * len(seen[kind])]
    return translated, NumberStyle.learn(numbers)


def _prose_shapes(pairs: Sequence[tuple[str, str]]) -> frozenset[str]:
    """Returns the shapes of the tokens that the translations often do not copy, such as `[FILE]`."""
    tokens = {
        (shape, token.text): token.text in target
        for source, target in pairs
        for token, shapes in shaped_tokens(source).items()
        if has_words(replace_spans(token.text, find_spans(token.text), lambda _: " "))  # `[--all]` has none to change
        for shape in shapes - {LITERAL}
    }
    seen = Counter(shape for shape, _ in tokens)
    changed = Counter(shape for (shape, _), is_copied in tokens.items() if not is_copied)
    return frozenset(shape for shape, count in changed.items() if count >= max(_MIN_CHANGED, _OFTEN * seen[shape]))
