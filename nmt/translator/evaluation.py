"""A model's scores: on each corpus of a set, and beside what it must beat before the network has earned them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from nmt.corpus.directions import in_words
from nmt.folder.manifest import Direction
from nmt.folder.model import ModelFolder
from nmt.folder.prepared import SAMPLE
from nmt.folder.run import RunFolder
from nmt.metrics.by_length import ByLength, scores_by_length
from nmt.metrics.scorer import Scorer, Scores
from nmt.stages.memory import TranslationMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.translator.translator import Translator

_TITLES = {"copy": "Copying the source", "match": "The nearest match"}
Translate = Callable[[Translator, Sequence[str]], list[str]]


@dataclass(frozen=True)
class ModelScores(Scores):
    baselines: dict[str, Scores]
    corpora: dict[str, Scores] = field(default_factory=dict)
    """Each direction's and each corpus's own, where there are several."""
    by_length: ByLength | None = None

    def as_json(self) -> dict[str, Any]:
        parts = {"baselines": self.baselines} | ({"corpora": self.corpora} if self.corpora else {})
        named = {key: {name: each.as_json() for name, each in own.items()} for key, own in parts.items()}
        return super().as_json() | named | (self.by_length.as_json() if self.by_length else {})

    def __str__(self) -> str:
        rows = {_TITLES[name]: each for name, each in self.baselines.items()} | self.corpora
        lines = [super().__str__(), *(f"{title}: {each.figures()}" for title, each in rows.items())]
        title = "".join(f"{each}\n" for each in list(self.corpora)[:1])
        return "\n".join(lines + [f"\n{title}{self.by_length}"] * bool(self.by_length))


class HeldOutSet:
    """One direction's validation or test set."""

    def __init__(
        self, folder: RunFolder, split: str, direction: Direction, others: Sequence[str], language: str | None = None
    ) -> None:
        self.title, language = in_words(direction.languages), language or direction.target_lang
        self.direction = direction
        self.sources, self.references = folder.prepared.held_out(split, direction)
        self.scorer, self._corpora = Scorer([self.references], language, others), {}
        corpora = folder.prepared.corpora(split, direction)
        if len(corpora) > 1:
            names, sizes = zip(*corpora, strict=True)
            for number, (name, size, end) in enumerate(zip(names, sizes, accumulate(sizes), strict=True), start=1):
                title, rows = f"{self.title}, {name}" + f" ({number})" * (names.count(name) > 1), slice(end - size, end)
                self._corpora[title] = rows, Scorer([self.references[rows]], language, others)

    def scores(self, translations: Sequence[str]) -> dict[str, Scores]:
        """The whole set's under its title, then each corpus's if it has several."""
        own = {title: scorer.scores(translations[rows]) for title, (rows, scorer) in self._corpora.items()}
        return {self.title: self.scorer.scores(translations)} | own


def scores_of(model: ModelFolder, held_out: HeldOutSet, device: str) -> Scores:
    """Loads a model, which need not be the set's own, and scores it on the whole set."""
    source_lang, target_lang = held_out.direction.languages
    translator = Translator.load(model.path, device, source_lang=source_lang, target_lang=target_lang)
    return held_out.scorer.scores(translator.without_held_out().translate(held_out.sources))


def score_test_sets(
    folder: RunFolder,
    translators: Sequence[Translator],
    others: Sequence[str] = (),
    translate: Translate = Translator.translate,
    language: str | None = None,
    by_length: bool = False,
) -> ModelScores:
    """The figures on top are those of the first translator's direction."""
    first, corpora = None, dict[str, Scores]()
    for translator in map(Translator.without_held_out, translators):
        test = HeldOutSet(folder, "test", translator._pipeline.direction, others, language)
        translations = translate(translator, test.sources)
        first = first or with_baselines(test.scorer, test.sources, translations, folder, translator, by_length)
        corpora |= test.scores(translations)
    assert first
    return replace(first, corpora=corpora) if len(corpora) > 1 else first


def with_baselines(
    scorer: Scorer,
    sources: Sequence[str],
    translations: Sequence[str],
    folder: RunFolder,
    translator: Translator,
    by_length: bool,
) -> ModelScores:
    """The nearest match comes from the memory in use, or else from the training pairs, if the folder has them."""
    answers, memory, direction = {"copy": list(sources)}, translator._pipeline.memory, translator._pipeline.direction
    layers = list(memory.layers) if memory else []
    if "memory" not in direction.stages and folder.prepared.has(SAMPLE, direction):
        layers.insert(0, MemoryIndex.of(zip(*folder.prepared.held_out(SAMPLE, direction), strict=True)))
    if layers:
        answers["match"] = [match.target if match else "" for match in map(TranslationMemory(layers).nearest, sources)]
    baselines = {name: scorer.scores(lines) for name, lines in answers.items()}
    groups = scores_by_length(scorer, translations, sources) if by_length else None
    return ModelScores(**vars(scorer.scores(translations)), baselines=baselines, by_length=groups)
