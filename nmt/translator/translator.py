"""The public face of a trained model."""

from collections.abc import Iterable, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from nmt.backends.loading import load_backend
from nmt.backends.protocol import Backend
from nmt.config.schema import Config
from nmt.errors import UserError
from nmt.folder.manifest import Direction, pick
from nmt.folder.model import ModelFolder
from nmt.search.beam import BeamSearch, Hypothesis
from nmt.search.sampling import Sampler
from nmt.stages.pipeline import Pipeline
from nmt.stages.stage import Draft, Passage, Segment
from nmt.symbols import END, UNKNOWN
from nmt.text.lines import composed
from nmt.tokenizer import Tokenizers
from nmt.translator.attention_map import AttentionMap
from nmt.translator.decoding import (
    Sampling,
    constraints_of,
    memory_bias_of,
    sample_all,
    search_all,
    seeds_for,
    strategy_for,
)
from nmt.translator.ensemble import check_ensemble
from nmt.translator.forcing import Forcing, ScoredTarget
from nmt.translator.resources import read_glossary, read_memory
from nmt.translator.translation import Translation

File = str | PathLike[str]
DEFAULT_BATCH_SIZE = 256


class Translator:
    """Several threads may use one at once."""

    def __init__(self, backend: Backend, tokenizers: Tokenizers, config: Config, pipeline: Pipeline) -> None:
        self._backend, self._config, self._pipeline = backend, config, pipeline
        self._tokenizers = tokenizers.into(pipeline.direction.target_lang)
        self._forcing = Forcing(backend, self._tokenizers, pipeline)

    @classmethod
    def load(
        cls,
        path: File | Sequence[File],
        device: str = "auto",
        precision: str = "auto",
        *,
        split: str | None = None,
        glossary: File | None = None,
        memory: File | Sequence[File] = (),
        encoding: str | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> "Translator":
        """Loads a model folder, or several that share a tokenizer as an ensemble, which has the first one's stages.

        The languages pick one direction of a model that has several.
        """
        folders = [ModelFolder(each) for each in _files(path)]
        if not folders:
            raise UserError("name at least one model folder.")
        first, config = folders[0], folders[0].config()
        direction = pick(first.directions(config), source_lang, target_lang, first.path)
        tokenizers = first.tokenizers(config)
        check_ensemble(folders, direction, tokenizers)
        reading = direction.languages, config.text.normalize, encoding
        terms = read_glossary(glossary, *reading) if glossary else None
        memories = [read_memory(each, *reading) for each in _files(memory)]
        pipeline = Pipeline(first, config, direction, tokenizers.source, split, terms, memories)
        return cls(load_backend(folders, device, precision), tokenizers, config, pipeline)

    def without_held_out(self) -> "Translator":
        """Returns a translator to score with: its memory lacks the pairs split off for validation and test."""
        return Translator(self._backend, self._tokenizers, self._config, self._pipeline.without_held_out())

    @property
    def direction(self) -> Direction:
        """Describes the language pair that was loaded."""
        return self._pipeline.direction

    @property
    def source_lang(self) -> str:
        return self._pipeline.direction.source_lang

    @property
    def target_lang(self) -> str:
        return self._pipeline.direction.target_lang

    def translate(
        self,
        texts: Iterable[str],
        *,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        batch_size: int = DEFAULT_BATCH_SIZE,
        sampling: Sampling | None = None,
    ) -> list[str]:
        """One translation per text, in order. Options left out come from the model's config."""
        found = self.translate_nbest(
            texts,
            1,
            beam_size=beam_size,
            length_penalty=length_penalty,
            batch_size=batch_size,
            sampling=sampling,
            confidence=False,
        )
        return [translations[0].text for translations in found]

    def translate_nbest(
        self,
        texts: Iterable[str],
        nbest: int,
        *,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        batch_size: int = DEFAULT_BATCH_SIZE,
        sampling: Sampling | None = None,
        confidence: bool = True,
    ) -> list[list[Translation]]:
        """The `nbest` translations of each text, best first. A blank text has one, which is blank."""
        if batch_size < 1:
            raise UserError("the batch size must be 1 or more.")
        strategy = strategy_for(
            self._config.decoding, self._tokenizers.target, nbest, beam_size, length_penalty, sampling
        )
        lines = [self._pipeline.enter(text, confidence) for text in self._listed(texts)]
        parts = [part for line in lines for part in line.parts]
        seeds = seeds_for(sampling, [len(line.parts) for line in lines]) if sampling else np.zeros(0)
        found = iter(self._search(parts, strategy, batch_size, seeds))
        return [self._finish(line, list(islice(found, len(line.parts))), strategy.length_penalty) for line in lines]

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """The log-probability of each target, its end symbol included, given its source."""
        return [each.log_prob for each in self.score_pieces(sources, targets)]

    def score_pieces(self, sources: Iterable[str], targets: Iterable[str]) -> list[ScoredTarget]:
        """As `score`, with each target's pieces and their own log-probabilities."""
        return self._forcing.scored(self._listed(sources), self._listed(targets))

    def attention_maps(self, texts: Sequence[str], translations: Sequence[Translation | str]) -> list[AttentionMap]:
        """The attention behind each translation: one that was found, or any string."""
        if self._config.model.attention.type == "none":
            raise UserError("this model has `model.attention.type: none`, so it has no attention weights to show.")
        return self._forcing.attention_maps(self._listed(texts), translations)

    def _search(
        self, parts: Sequence[Segment], strategy: BeamSearch | Sampler, batch_size: int, seeds: np.ndarray
    ) -> list[list[Draft]]:
        source, target = self._tokenizers
        sources = source.encode([part.network_text for part in parts])
        lengths = np.array(
            [source.count(part.text) if part.match else len(ids) for part, ids in zip(parts, sources, strict=True)]
        )
        max_lengths = (2 * max(1.0, self._pipeline.direction.length_ratio) * lengths).astype(np.int64) + 10
        constraints = constraints_of(parts, sources, lengths) if self._config.text.protect else None

        def drafts(part: Segment, ids: list[int], hypotheses: list[Hypothesis]) -> list[Draft]:
            warnings, match = ("unknown",) * (UNKNOWN in ids and not part.match), part.match and part.match.similarity
            return [
                Draft(
                    composed(target.decode(each.tokens), self._pipeline.normalize),
                    each.log_prob,
                    tuple(target.pieces[piece] for piece in (*each.tokens, END)),
                    warnings,
                    match,
                )
                for each in hypotheses
            ] or [Draft(part.text, warnings=("copied",))]

        if isinstance(strategy, Sampler):
            found = sample_all(self._backend, sources, strategy, batch_size, max_lengths, seeds, constraints)
        else:
            found = search_all(
                self._backend, sources, strategy, batch_size, max_lengths, constraints, memory_bias_of(parts, target)
            )
        return list(map(drafts, parts, sources, found))

    def _listed(self, texts: Iterable[str]) -> list[str]:
        if isinstance(texts, str):
            raise TypeError("expected a list of texts, not one string")
        return [composed(text, self._pipeline.normalize) for text in texts]

    @staticmethod
    def _finish(line: Passage, found: list[list[Draft]], length_penalty: float) -> list[Translation]:
        """A line's n-th translation is made of the n-th of each of its parts."""
        chosen = zip(*found, strict=False) if found else [()]
        first, *others = (Translation.of(line.finish(drafts), length_penalty) for drafts in chosen)
        return [first, *sorted(others, key=lambda each: -each.score)]


def _files(given: File | Sequence[File]) -> list[Path]:
    return [Path(each) for each in ([given] if isinstance(given, str | PathLike) else given)]
