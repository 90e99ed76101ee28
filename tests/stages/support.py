"""These helpers train a tiny model for its stages, and translate with a dictionary in place of its network."""

import re
import sys
from dataclasses import replace
from itertools import product

import nmt
from nmt.folder.model import ModelFolder
from nmt.stages.pipeline import Pipeline
from nmt.stages.stage import Draft
from tests.support import write_config, write_pairs

NOUNS = {"dog": "Hund", "man": "Mann", "ball": "Ball", "tree": "Baum", "hat": "Hut", "bird": "Vogel"}


VERBS = {"sees": "sieht", "holds": "hält", "finds": "findet"}


COLOURS = {"red": "roter", "blue": "blauer", "green": "grüner"}


WORDS = NOUNS | VERBS | COLOURS | {"The": "Der", "the": "den", "and": "und", "with": "mit"}


def word_by_word(text):
    """It puts a colour after its noun, so that a tag has to move."""
    text = re.sub(rf"({'|'.join(COLOURS)}) (\w+)", r"\2 \1", text)
    return re.sub("[A-Za-z]+", lambda word: WORDS.get(word[0], "Unsinn"), text)


def corpus():
    sources = [f"The {a} {verb} the {colour} {b}." for a, verb, colour, b in product(NOUNS, VERBS, COLOURS, NOUNS)]
    sources += [
        f"The {a} and the {b} with the {a} and the {b}, the {a} and the {b}, with the {a}."
        for a, b in product(NOUNS, NOUNS)
    ]
    pairs = [(source, word_by_word(source)) for source in sources]
    return pairs + [(f"The dog sees {whole}.5.", f"Der Hund sieht {whole},5.") for whole in range(1, 9)]


def pipeline_for(folder, pairs, settings=(), **options):
    config = write_config(folder)
    write_pairs(folder / "pairs.tsv", pairs)
    nmt.train(config, {"training.max_steps": 1, **dict(settings)}, device="cpu")
    return loaded(folder, **options)


def loaded(folder, **options):
    model = ModelFolder(folder / "run")
    return Pipeline(
        model, model.config(), model.directions(model.config())[0], model.tokenizers(model.config()), **options
    )


def through(pipeline, text, network=word_by_word):
    revised = pipeline.enter(text)
    while passage := revised:
        drafts = [Draft(network(part.text), -1.0, ("piece",)) for part in passage.parts]
        draft, revised = passage.finish(drafts), passage.revise and passage.revise(drafts)
    return replace(draft, text=str(draft), marks=())


def seen(pipeline, text):
    return [part.text for part in pipeline.enter(text).parts]


def lines_run(work):
    count, before = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return count


def assert_linear(work):
    work(2)  # compiles the patterns
    assert lines_run(lambda: work(1500)) < 3.6 * lines_run(lambda: work(500))
