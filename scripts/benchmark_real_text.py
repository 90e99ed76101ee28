"""Changes Multi30k's English validation set in one way at a time, and measures what an English-German model keeps.

"Kept" is the share of lines in which every added string comes out exactly once. "BLEU" is uncased, as a share of the
same lines' BLEU unchanged. A kept string counts as one word, which is also put into the reference for the word
that it replaced. The strings and the word list are model-written.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import NamedTuple

from sacrebleu import corpus_bleu

from nmt import Translator
from nmt.corpus import multi30k
from nmt.text.files import TextFile
from nmt.text.lines import read_lines

NAMES = re.findall(
    r"\S+",
    """Zbigniew Oluwaseun Priyanka Siobhan Thaddeus Xiomara Bjørn Nkechi Takumi Anneliese Dmitri Fatoumata Leopold
    Marguerite Kwame Ingrid Carter Rosalind Eduardo Gwendolyn Mehmet Yevgenia O'Connell Jean-Luc""",
)
SIGNS = ["😀", "🎉", "👍🏽", "❤️", "👨‍👩‍👧", "🇩🇪", "→", "™", "★", "Ω", "東京", "Москва", "§", "✓"]
CODES = re.findall(
    r"\S+",
    """%s %d %1$s %(name)s {0} {item} {} ${HOME} {{user}} report_final.pdf IMG_2041.jpg /var/log/app.log
    https://example.com/a?b=1&c=2 www.example.org info@example.net main.c""",
)
TAGS = [("<b>", "</b>"), ("<em>", "</em>"), ('<a href="/x?a=1">', "</a>"), ('<g id="1">', "</g>"), ("<f0>", "</f0>")]
NOUNS = dict(
    re.findall(
        r"(\w+):(\w+)",
        """man:Mann woman:Frau dog:Hund boy:Junge girl:Mädchen child:Kind shirt:Hemd street:Straße water:Wasser
        beach:Strand ball:Ball hat:Hut table:Tisch building:Gebäude field:Feld grass:Gras snow:Schnee bench:Bank
        park:Park group:Gruppe jacket:Jacke dress:Kleid guitar:Gitarre bike:Fahrrad camera:Kamera wall:Wand stage:Bühne
        men:Männer women:Frauen children:Kinder car:Auto boat:Boot tree:Baum window:Fenster sidewalk:Gehweg air:Luft
        person:Person lady:Dame baby:Baby dogs:Hunde horse:Pferd pants:Hose jeans:Jeans glasses:Brille helmet:Helm
        sunglasses:Sonnenbrille coat:Mantel suit:Anzug vest:Weste sweater:Pullover hand:Hand head:Kopf face:Gesicht
        background:Hintergrund city:Stadt road:Straße lake:See river:Fluss mountain:Berg sand:Sand floor:Boden
        chair:Stuhl book:Buch microphone:Mikrofon motorcycle:Motorrad bicycle:Fahrrad skateboard:Skateboard sign:Schild
        kitchen:Küche restaurant:Restaurant fence:Zaun bridge:Brücke train:Zug toy:Spielzeug food:Essen picture:Foto
        crowd:Menschenmenge couple:Paar bag:Tasche backpack:Rucksack rope:Seil door:Tür house:Haus market:Markt""",
    )
)
OTHER_WORDS = {"red": "rot", "blue": "blau", "young": "jung", "little": "klein", "sitting": "sitz", "playing": "spiel"}
NUMBERS = {"two": "zwei", "three": "drei", "four": "vier", "five": "fünf", "six": "sechs"}
TERMS = dict(
    re.findall(
        r"(\w+):(\w+)",
        """man:Herr woman:Dame dog:Köter boy:Knabe girl:Mädel child:Sprössling shirt:Bluse street:Allee water:Gewässer
        beach:Küste ball:Kugel hat:Kappe table:Tafel building:Bauwerk field:Acker grass:Rasen group:Schar bike:Velo
        jacket:Blouson people:Bürger""",
    )
)
"""This glossary has words that the corpus usually translates otherwise."""


class Case(NamedTuple):
    """Holds a changed pair, and the strings that its translation must keep."""

    source: str
    reference: str
    strings: tuple[str, ...] = ()
    tagged: str = ""
    """The tags must end up round this word."""


def once(word: str, text: str) -> bool:
    """Tells whether the text has the word exactly once."""
    return len(re.findall(rf"(?<![\w-]){word}(?![\w'-])", text, re.I)) == 1


def swapped(word: str, new: str, text: str) -> str:
    """Replaces a whole word, in any case."""
    return re.sub(rf"(?<![\w-]){word}(?![\w'-])", lambda _: new, text, flags=re.I)


def shared(words: dict[str, str], source: str, reference: str) -> list[str]:
    """Returns the listed words that the source has once, and whose translation the reference has once."""
    return [word for word, german in words.items() if once(word, source) and once(german, reference)]


def name(source: str, reference: str, random: Random) -> Case | None:
    """Replaces the subject by a name, if it is one of a few common nouns."""
    english = re.match(r"(A|The) (man|woman|boy|girl|child|person) ", source)
    german = re.match(r"(Eine?|Der|Die|Das) (Mann|Frau|Junge|Mädchen|Kind|Person)\b", reference)
    new = random.choice(NAMES)
    return english and german and Case(f"{new} {source[english.end() :]}", new + reference[german.end() :], (new,))


def replacing(words: dict[str, str], count: int, draw: Callable[[Random, int], list[str]]) -> Callable:
    """Returns a change that replaces `count` of the listed words, on both sides, by drawn strings."""

    def change(source: str, reference: str, random: Random) -> Case | None:
        if len(found := shared(words, source, reference)) < count:
            return None
        strings = draw(random, count)
        for index, word in enumerate(random.sample(found, count)):
            source, reference = swapped(word, chr(index), source), swapped(words[word], chr(index), reference)
        return Case(*(text.translate(dict(enumerate(strings))) for text in (source, reference)), tuple(strings))

    return change


def different_codes(random: Random, count: int) -> list[str]:
    """Draws codes that differ from each other."""
    return random.sample(CODES, count)


def sign(before_stop: bool) -> Callable:
    """Returns a change that adds a sign at the end, or before the full stop."""

    def change(source: str, reference: str, random: Random) -> Case:
        new = random.choice(SIGNS)
        texts = (f"{text.removesuffix('.')} {new}." if before_stop else f"{text} {new}" for text in (source, reference))
        return Case(*texts, (new,))

    return change


def tags(source: str, reference: str, random: Random) -> Case | None:
    """Puts a pair of tags round a word whose translation is known."""
    found = shared(NOUNS, source, reference)
    found += [word for word, stem in OTHER_WORDS.items() if once(word, source) and once(stem + r"\w*", reference)]
    if not found:
        return None
    word, (opening, closing) = random.choice(found), random.choice(TAGS)
    source = re.sub(rf"(?<![\w-]){word}(?![\w'-])", lambda each: opening + each[0] + closing, source, flags=re.I)
    return Case(source, reference, (opening, closing), (NOUNS | OTHER_WORDS)[word])


CHANGES = {
    "An unseen name as the subject": name,
    "A number of two or three digits": replacing(NUMBERS, 1, lambda random, _: [str(random.randint(10, 999))]),
    "An emoji or a foreign sign at the end": sign(before_stop=False),
    "The same before the full stop": sign(before_stop=True),
    "A placeholder, URL, address or file name for a noun": replacing(NOUNS, 1, different_codes),
    "Three different ones": replacing(NOUNS, 3, different_codes),
    "Tags round a word": tags,
    "All capitals": lambda source, reference, _: Case(source.upper(), reference.replace("ß", "ss")),
    "Title Case": lambda source, reference, _: Case(source.title(), reference),
    "No capital and no full stop": lambda source, reference, _: Case(source.lower().removesuffix("."), reference),
}


def bleu(hypotheses: list[str], references: list[str]) -> float:
    """Returns uncased BLEU."""
    hypotheses, references = ([line.casefold() for line in lines] for lines in (hypotheses, references))
    return corpus_bleu(hypotheses, [references]).score


def as_words(text: str, case: Case) -> str:
    """Replaces each kept string by one word, and removes tags, so that BLEU can compare the rest."""
    for index, string in sorted(enumerate(case.strings), key=lambda each: -len(each[1])):
        text = text.replace(string, "" if case.tagged else f"KEPT{chr(65 + index)}")
    return text


def tag_share(cases: list[Case], outputs: list[str]) -> str:
    """Reports how often the tags hold the right word and at most one other, where the translation has that word."""
    right = []
    for case, output in zip(cases, outputs, strict=True):
        if case.tagged.lower() in output.lower():
            inside = output.partition(case.strings[0])[2].rpartition(case.strings[1])[0]
            right.append(case.tagged.lower() in inside.lower() and len(inside.split()) <= 2)
    return f"; round the right word {sum(right) / len(right):.1%} of {len(right)}"


def compare(protected: Translator, bare: Translator, sources: list[str], references: list[str]) -> None:
    """Prints the BLEU of the model without protection, and the time that protection costs."""
    print(f"The bare network: cased BLEU {corpus_bleu(bare.translate(sources), [references]).score:.2f}")
    ratios = [
        timeit(lambda: protected.translate(sources), number=1) / timeit(lambda: bare.translate(sources), number=1)
        for _ in range(5)
    ]
    print(f"Time to translate, over the bare network's: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


def follow_glossary(model: str, sources: list[str]) -> None:
    """Prints how often the translations use the glossary's terms."""
    with TemporaryDirectory() as folder:
        glossary = Path(folder, "terms.tsv")
        glossary.write_text("".join(f"{word}\t{term}\n" for word, term in TERMS.items()), encoding="utf-8")
        outputs = Translator.load(model, glossary=glossary).translate(sources)
    pairs = zip(sources, outputs, strict=True)
    followed = [TERMS[word] in output for source, output in pairs for word in TERMS if once(word, source)]
    print(f"A glossary of {len(TERMS)} nouns was followed in {sum(followed):,} of {len(followed):,} uses")


def measure(
    title: str, translator: Translator, sources: list[str], references: list[str], clean: list[str], show: int
) -> None:
    """Prints the table's row for one change. `clean` has the translations of the unchanged sources."""
    random = Random(1)
    changed = [CHANGES[title](*pair, random) for pair in zip(sources, references, strict=True)]
    rows, cases = [row for row, case in enumerate(changed) if case], list(filter(None, changed))
    translations = [best for (best,) in translator.translate_nbest([case.source for case in cases], 1)]
    outputs = [translation.text for translation in translations]
    pairs = list(zip(cases, outputs, strict=True))
    kept = sum(all(output.count(text) == case.source.count(text) for text in case.strings) for case, output in pairs)
    kept_cell = f"{kept / len(cases):.1%}" if cases[0].strings else ""
    if cases[0].tagged:
        kept_cell += tag_share(cases, outputs)
    score = bleu([as_words(output, case) for case, output in pairs], [as_words(case.reference, case) for case in cases])
    share = score / bleu([clean[row] for row in rows], [references[row] for row in rows])
    flagged = sum(bool(translation.warnings) for translation in translations)
    print(f"| {title} | {len(cases)} | {kept_cell} | {share:.1%} | {flagged} |")
    for case, output in random.sample(pairs, show):
        print(f"    {case.source}\n    {output}")


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--show", type=int, default=0, help="translations to print for each change")
    parser.add_argument("--bare", help="a model with `text.protect: false`, to compare with in BLEU and in time")
    options = parser.parse_args()
    translator = Translator.load(options.model)
    sources, references = (list(read_lines(TextFile(multi30k.fetch("val", each)))) for each in ("en", "de"))
    clean = translator.translate(sources)
    print(f"Unchanged: cased BLEU {corpus_bleu(clean, [references]).score:.2f}")
    if options.bare:
        compare(translator, Translator.load(options.bare), sources, references)
    follow_glossary(options.model, sources)
    print("| Change | Lines | Kept | BLEU | Flagged |\n| --- | --- | --- | --- | --- |")
    for title in CHANGES:
        measure(title, translator, sources, references, clean, options.show)
    rows = [row for row, source in enumerate(sources) if source.endswith(".")]
    threes = [rows[start : start + 3] for start in range(0, len(rows) - 2, 3)]
    source, reference, apart = (
        [" ".join(lines[row] for row in three) for three in threes] for lines in (sources, references, clean)
    )
    share = bleu(translator.translate(source), reference) / bleu(apart, reference)
    print(f"| Three sentences on a line | {len(threes)} | | {share:.1%} | |")


if __name__ == "__main__":
    main()
