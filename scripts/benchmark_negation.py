"""Counts the negations that an English model loses, and how many of those lines are flagged.

`captions` puts a negation into Multi30k's sentences, in several forms. `held-out` takes the run's own set, and a file
name takes the pairs of that file, such as a new program's catalogue. There a line counts if both its source and its
reference have a negation. The lists of words below only judge the results: the product has no such list.
"""

import argparse
import gzip
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sacrebleu import sentence_chrf

from nmt import Translator
from nmt.corpus.entries import read_named
from nmt.folder.run import RunFolder
from nmt.text.files import TextFile

NEGATION = {
    "en": re.compile(r"(?i)\b(not|no|never|without|nobody|nothing|none|neither|nor|cannot|unable)\b|n['’]t\b"),
    "de": re.compile(r"(?i)\b(nicht\w*|kein\w*|nie|niemals|niemand\w*|ohne|weder|nein)\b"),
    "ru": re.compile(r"(?i)\b(не|нет|ни|без|нельзя|невозможн\w*|нечего|ничего|никогда)\b"),
}
# A translation may also negate with an affix, or with a word such as "failed".
IMPLIED = {
    "de": re.compile(r"(?i)\b(un(?!d\b|ter|s\b|ser|i)\w{4,}|\w{3,}los(e[mnrs]?)?|fehl\w+|gescheitert)\b"),
    "ru": re.compile(r"(?i)\b(не(?!обход|скольк|котор|го\b|дел)\w{3,}|отсутств\w*|ошибка|сбой|запрещ\w*)\b"),
}
FORMS = {
    "not": (r"\b(is|are) (?=\w+ing\b)", r"\1 not "),
    "n't": (r"\b(is|are) (?=\w+ing\b)", r"\1n't "),
    "does not": (r"\b(man|woman|boy|girl|dog|child) (play|walk|sit|stand|hold|run|jump|look)s\b", r"\1 does not \2"),
    "no": (r"\b(wearing|holding|has|with) an? ", r"\1 no "),
    "without": (r"\bwith (?=an? )", "without "),
    "never": (r"\b(is|are) (?=\w+ing\b)", r"\1 never "),
    "cannot": (r"\b(man|woman|boy|girl|dog|child) (play|walk|sit|stand|hold|run|jump|look)s\b", r"\1 cannot \2"),
    "nobody": (r"^(?:A|The) (?:\w+ )?(?:man|woman|boy|girl|person|child) (?=is |\w+s )", "Nobody "),
    "un-": (r"\b(happy|crowded|paved|finished|dressed|covered|painted|decorated|attended|usual)\b", r"un\1"),
}
_MOST_PER_FORM = 200
_GOOD = 70


def negated(sentences: list[str]) -> Iterator[tuple[str, str]]:
    """Yields the name of each form of negation, with each sentence that it could be put into."""
    plain = [sentence for sentence in sentences if not NEGATION["en"].search(sentence)]
    for form, (pattern, replacement) in FORMS.items():
        changed = (re.sub(pattern, replacement, each, count=1) for each in plain if re.search(pattern, each))
        yield from ((form, each) for each in islice(changed, _MOST_PER_FORM))


def negates(text: str, language: str) -> bool:
    """Tells whether a translation has a negation of any kind."""
    return bool(NEGATION[language].search(text) or IMPLIED[language].search(text))


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run that translates English into German or Russian")
    parser.add_argument("text", help="captions, held-out, or a file of pairs in the data folder")
    parser.add_argument("--data", type=Path, default=os.environ.get("NMT_DATA_DIR", "."), help="the data folder")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--show", action="store_true", help="print each line that has a negation")
    options = parser.parse_args()
    translator = Translator.load(options.run).without_held_out()
    language, references = translator.target_lang, []
    if options.text == "captions":
        name = "val.en.gz" if options.split == "valid" else "test_2016_flickr.en.gz"
        captions = gzip.decompress((options.data / "multi30k" / name).read_bytes()).decode().splitlines()
        forms, sources = zip(*negated(captions), strict=True)
    else:
        if options.text == "held-out":
            sources, references = RunFolder(options.run).prepared.held_out(options.split)
        else:
            pairs = read_named(TextFile(options.data / options.text), translator.direction.languages, "nfc")
            sources, references = zip(*((p.source, p.target) for p in pairs if p.source and p.target), strict=True)
        forms = [
            "messages" if NEGATION["en"].search(source) and NEGATION[language].search(reference) else ""
            for source, reference in zip(sources, references, strict=True)
        ]
    translations = [best for best, *_ in translator.translate_nbest(sources, 1)]

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for form, source, each in zip(forms, sources, translations, strict=True):
        if form:
            outcome = "kept" if negates(each.text, language) else "lost"
            counts[form].update(["lines", outcome] + [f"{outcome} and unflagged"] * (not each.warnings))
            counts[form]["lost and omitted"] += outcome == "lost" and "omitted" in each.warnings
            if options.show:
                print(f"{outcome} {each.warnings} {each.omitted_words} {source!r} -> {each.text!r}")
    for form, count in counts.items():
        names = ("lines", "kept", "kept and unflagged", "lost", "lost and omitted", "lost and unflagged")
        print(f"{form}: " + ", ".join(f"{count[name]} {name}" for name in names))
    if references:
        rated = zip(translations, references, strict=True)
        good = [each for each, reference in rated if sentence_chrf(each.text, [reference]).score >= _GOOD]
        warned = Counter(warning for each in good for warning in each.warnings)
        print(f"good lines: {len(good)}, with {warned['omitted']} omitted and {warned['added']} added")


if __name__ == "__main__":
    main()
