"""Scores a model on its validation or test sets, beside two baselines that a useful model has to beat."""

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
from nmt.metrics.flags import FlagCounts
from nmt.metrics.lines import ScoredLine
from nmt.metrics.scorer import Scorer, Scores
from nmt.stages.memory import TranslationMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.translator.translator import Translation, Translator

_BASELINE_TITLES = {"copy": "Copying the source", "match": "The nearest match"}


@dataclass(frozen=True)
class ModelScores(Scores):
    """Holds a model's scores, together with those of the baselines."""

    baselines: dict[str, Scores]
    corpora: dict[str, Scores] = field(default_factory=dict)
    """If there are several directions or corpora, this has the scores of each, by its title."""
    by_length: ByLength | None = None
    lines: Sequence[ScoredLine] = field(default=(), repr=False)
    """These are the first direction's translations, each with its own chrF and its warnings."""

    def as_json(self) -> dict[str, Any]:
        """Returns what `nmt eval --model RUN --json` prints."""
        fields = super().as_json() | {"baselines": {name: scores.as_json() for name, scores in self.baselines.items()}}
        fields["flags"] = FlagCounts.of(self.lines).as_json()
        if self.corpora:
            fields["corpora"] = {title: scores.as_json() for title, scores in self.corpora.items()}
        return fields | (self.by_length.as_json() if self.by_length else {})

    def __str__(self) -> str:
        rows = {_BASELINE_TITLES[name]: scores for name, scores in self.baselines.items()} | self.corpora
        lines = [super().__str__(), *(f"{title}: {scores.figures()}" for title, scores in rows.items())]
        lines.append(f"Flags: {FlagCounts.of(self.lines)}")
        if self.by_length:  # the table is of the first direction, whose title is shown if there are several
            lines += ["", *list(self.corpora)[:1], str(self.by_length)]
        return "\n".join(lines)


class HeldOutSet:
    """Holds one direction's validation or test set, and scores translations of it.

    `others` names the metrics besides BLEU and chrF. `language` is the references', by default the direction's target.
    """

    def __init__(
        self, folder: RunFolder, split: str, direction: Direction, others: Sequence[str], language: str | None = None
    ) -> None:
        language = language or direction.target_lang
        self.direction, self.title = direction, in_words(direction.languages)
        self.sources, self.references = folder.prepared.held_out(split, direction)
        self.scorer, self._corpora = Scorer([self.references], language, others), {}
        corpora = folder.prepared.corpora(split, direction)
        if len(corpora) > 1:
            names, sizes = zip(*corpora, strict=True)
            for number, (name, size, end) in enumerate(zip(names, sizes, accumulate(sizes), strict=True), start=1):
                title = f"{self.title}, {name}" if names.count(name) == 1 else f"{self.title}, {name} ({number})"
                rows = slice(end - size, end)
                self._corpora[title] = rows, Scorer([self.references[rows]], language, others)

    def scores(self, translations: Sequence[str]) -> dict[str, Scores]:
        """Returns the whole set's scores under its title, and then each corpus's if it has several."""
        by_corpus = {title: scorer.scores(translations[rows]) for title, (rows, scorer) in self._corpora.items()}
        return {self.title: self.scorer.scores(translations)} | by_corpus


def scores_of(model: ModelFolder, held_out: HeldOutSet, device: str) -> Scores:
    """Loads a model, which need not be the set's own, and scores it on the whole set."""
    source_lang, target_lang = held_out.direction.languages
    translator = Translator.load(model.path, device, source_lang=source_lang, target_lang=target_lang)
    return held_out.scorer.scores(translator.without_held_out().translate(held_out.sources))


def best_translations(
    translator: Translator, sources: Sequence[str], beam_size: int | None = None, length_penalty: float | None = None
) -> list[Translation]:
    """Returns the best translation of each source, with its confidence and its warnings."""
    nbest_lists = translator.translate_nbest(sources, 1, beam_size=beam_size, length_penalty=length_penalty)
    return [best for best, *_ in nbest_lists]


def scored_lines(scorer: Scorer, sources: Sequence[str], translations: Sequence[Translation]) -> list[ScoredLine]:
    """Scores each translation on its own."""
    chrfs = scorer.sentence_chrfs([each.text for each in translations])
    rows = enumerate(zip(chrfs, sources, translations, scorer.first_references, strict=True), start=1)
    return [
        ScoredLine(number, chrf, source, each.text, reference, True, each.confidence, tuple(each.warnings))
        for number, (chrf, source, each, reference) in rows
    ]


def score_test_sets(
    folder: RunFolder,
    translators: Sequence[Translator],
    others: Sequence[str] = (),
    translate: Callable[[Translator, Sequence[str]], list[Translation]] = best_translations,
    language: str | None = None,
    by_length: bool = False,
) -> ModelScores:
    """Scores each translator on its direction's test set. The main scores and the baselines are the first one's."""
    first, corpora = None, dict[str, Scores]()
    for translator in map(Translator.without_held_out, translators):
        test = HeldOutSet(folder, "test", translator.direction, others, language)
        translations = translate(translator, test.sources)
        first = first or with_baselines(test.scorer, test.sources, translations, folder, translator, by_length)
        corpora |= test.scores([each.text for each in translations])
    assert first
    return replace(first, corpora=corpora) if len(corpora) > 1 else first


def with_baselines(
    scorer: Scorer,
    sources: Sequence[str],
    translations: Sequence[Translation],
    folder: RunFolder,
    translator: Translator,
    by_length: bool,
) -> ModelScores:
    """Scores the translations and two baselines: copying the source, and taking the target of its nearest match.

    The match comes from the memory in use, and from the training pairs if the model keeps no memory of them.
    """
    baselines, direction = {"copy": scorer.scores(list(sources))}, translator.direction
    layers = list(translator.memory.layers) if translator.memory else []
    if "memory" not in direction.stages and folder.prepared.has(SAMPLE, direction):
        layers.insert(0, MemoryIndex.of(zip(*folder.prepared.held_out(SAMPLE, direction), strict=True)))
    if layers:
        matches = map(TranslationMemory(layers).nearest, sources)
        baselines["match"] = scorer.scores([match.target if match else "" for match in matches])
    texts, lines = [each.text for each in translations], scored_lines(scorer, sources, translations)
    table = scores_by_length(scorer, texts, sources) if by_length else None
    return ModelScores(**vars(scorer.scores(texts)), baselines=baselines, by_length=table, lines=lines)
