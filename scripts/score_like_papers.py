"""Scores a run's first direction on its test set as Multi30k papers do: lowercased, Moses-normalised and tokenised."""

import argparse

from sacrebleu import corpus_bleu
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from nmt import Translator
from nmt.folder.run import RunFolder


def as_in_papers(lines: list[str], language: str) -> list[str]:
    """Lowercases, normalises and tokenises the lines with Moses' rules."""
    normalizer, tokenizer = MosesPunctNormalizer(language), MosesTokenizer(language)
    return [tokenizer.tokenize(normalizer.normalize(line.lower()), return_str=True) for line in lines]


def main() -> None:
    """Translates the test set, and prints its BLEU."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run folder")
    folder = RunFolder(parser.parse_args().run)
    first = folder.directions(folder.config())[0]
    translator = Translator.load(
        folder.path, source_lang=first.source_lang, target_lang=first.target_lang
    ).without_held_out()
    sources, references = folder.prepared.held_out("test", first)
    hypotheses, references = (
        as_in_papers(lines, first.target_lang) for lines in (translator.translate(sources), references)
    )
    print(corpus_bleu(hypotheses, [references], tokenize="none", force=True))


if __name__ == "__main__":
    main()
