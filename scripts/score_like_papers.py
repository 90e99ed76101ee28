"""Scores a model on its run's test set as Multi30k papers do: lowercased, Moses-normalised and tokenised."""

import argparse

from sacrebleu import corpus_bleu
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from nmt import Translator
from nmt.folder.run import RunFolder


def as_in_papers(lines: list[str], language: str) -> list[str]:
    normalizer, tokenizer = MosesPunctNormalizer(language), MosesTokenizer(language)
    return [tokenizer.tokenize(normalizer.normalize(line.lower()), return_str=True) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run folder")
    run = parser.parse_args().run
    translator = Translator.load(run)
    sources, references = RunFolder(run).prepared.held_out("test")
    hypotheses, references = (
        as_in_papers(lines, translator.target_lang) for lines in (translator.translate(sources), references)
    )
    print(corpus_bleu(hypotheses, [references], tokenize="none", force=True))


if __name__ == "__main__":
    main()
