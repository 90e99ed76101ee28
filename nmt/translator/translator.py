"""Loads a trained model and translates text with it.

One translation takes four steps, which `Translator._translate_chunk` and `_line_drafts` show:

1. Stages in: the pipeline splits a line into segments, and hides numbers, tags and names behind slots.
2. Subwords: the tokenizer turns each segment into ids.
3. Search: beam search or sampling finds the target's ids (see decoding.py). Their words are then compared with
   the source's, and a lost `not` is put back (see meaning.py).
4. Stages out: the ids become text, and the stages put back what they took out, in reverse order. If a
   glossary's term or a whole sentence is missing, they prepare the line anew, and it goes back to step 2.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import islice
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import TypeVar, cast

import numpy as np

from nmt.backends.loading import load_backend
from nmt.backends.protocol import Backend, Ids
from nmt.config.schema import Config, DecodingConfig
from nmt.errors import UserError
from nmt.folder.manifest import pick
from nmt.folder.model import ModelFolder
from nmt.search.beam import BeamSearch, Hypothesis
from nmt.search.constraints import Constraints, has_repeat
from nmt.search.lattice import Lattice
from nmt.search.sampling import Sampler
from nmt.stages.examples import memory_bias_of
from nmt.stages.memory import TranslationMemory
from nmt.stages.pipeline import Pipeline
from nmt.stages.prefix import RECENT_SEGMENTS
from nmt.stages.splicing import spliced
from nmt.stages.stage import Draft, Passage, Segment
from nmt.symbols import END, UNKNOWN
from nmt.text.codes import CodedText
from nmt.text.lines import clean, composed, tidy
from nmt.text.messages import usage_of, with_usage
from nmt.tokenizer import Tokenizers
from nmt.translator import decoding
from nmt.translator.attention_map import AttentionMap
from nmt.translator.corrections import Corrections
from nmt.translator.datastores import Datastores
from nmt.translator.decoding import Sampling
from nmt.translator.ensemble import check_ensemble
from nmt.translator.forcing import ScoredTarget, TeacherForcing
from nmt.translator.garbage import rare_collections
from nmt.translator.meaning import Meaning, Reviewed
from nmt.translator.resources import read_glossary, read_memory
from nmt.translator.speller import Speller

File = str | PathLike[str]
AnyText = TypeVar("AnyText", bound=str | Segment)
DEFAULT_BATCH_SIZE = 256
_CHUNK_LINES, _CHUNK_CHARACTERS = 128, 50_000


@dataclass(frozen=True)
class Translation:
    """Holds one finished translation of one line."""

    text: str
    log_prob: float
    score: float
    """This is log_prob / length ** length_penalty. The length counts subwords, the end symbol included."""
    pieces: list[str]
    """These are the subwords that the network wrote, with an end symbol after each sentence."""
    confidence: float = 1.0
    """This runs from 0 to 1. It ranks translations for review, and is not a probability."""
    warnings: list[str] = field(default_factory=list)
    origin: str = "model"
    """This is `memory` if the text came from the translation memory and the network wrote none of it."""
    match: float | None = None
    """This is the similarity of the memory's pair that was used, if one was."""
    omitted_words: list[str] = field(default_factory=list)
    """These are the words of the source that the warning `omitted` is about."""
    added_words: list[str] = field(default_factory=list)
    """These are the words of the translation that the warning `added` is about."""
    coded: CodedText = field(default=CodedText(""), repr=False, compare=False)
    """This is `text` as prose and codes, which documents write."""
    revised: Sequence[Segment] | None = field(default=None, repr=False, compare=False)
    """These are the segments that the network read, if there was a prefix or a second try."""


class Translator:
    """Translates and scores text in one direction. Several threads may use one translator at once."""

    def __init__(
        self,
        backend: Backend,
        tokenizers: Tokenizers,
        config: Config,
        pipeline: Pipeline,
        corrections: Corrections | None = None,
    ) -> None:
        self.direction = pipeline.direction
        self.source_lang, self.target_lang = pipeline.direction.languages
        self.sentences, self._corrections = pipeline.sentences, corrections or Corrections(pipeline)
        self.has_attention = config.model.attention.type != "none"
        self._backend, self._config, self._pipeline = backend, config, pipeline
        self._tokenizers = tokenizers.into(self.target_lang)
        self._datastores = Datastores(backend, self._tokenizers, pipeline, self.has_attention)
        # A server moves the search to other processes, as many as the back end has batches to run side by side.
        self.search_all: Callable[..., list[list[Hypothesis]]] = partial(decoding.search_all, backend)
        self.fewest_batches = backend.fewest_batches
        self._forcing = TeacherForcing(backend, self._tokenizers, pipeline)
        self._speller = Speller(self._tokenizers.target)
        self._recent = lru_cache(RECENT_SEGMENTS)(lambda *_: list[Hypothesis]())  # an empty list, to be filled
        self._meaning = pipeline.counterparts and Meaning(
            backend, self._tokenizers, pipeline.counterparts, pipeline.is_public
        )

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
        corrections: File | None = None,
        encoding: str | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> "Translator":
        """Loads a model folder, or a list of folders as an ensemble.

        The models of an ensemble must share a tokenizer, and the first one's stages apply.
        The languages pick one direction of a model that has several. The file `corrections` keeps what `learn` adds.
        """
        folders = [ModelFolder(folder) for folder in _paths(path)]
        if not folders:
            raise UserError("name at least one model folder.")
        first, config = folders[0], folders[0].config()
        direction = pick(first.directions(config), source_lang, target_lang, first.path)
        tokenizers = first.tokenizers(config)
        check_ensemble(folders, direction, tokenizers)
        how_to_read = direction.languages, config.text.normalize, encoding
        terms = read_glossary(glossary, *how_to_read) if glossary else None
        memories = [read_memory(file, *how_to_read) for file in _paths(memory)]
        pipeline = Pipeline(first, config, direction, tokenizers, split, terms, memories)
        backend = load_backend(folders, device, precision)
        return cls(backend, tokenizers, config, pipeline, Corrections(pipeline, corrections))

    @property
    def memory(self) -> TranslationMemory | None:
        """Returns the translation memory with its corrections, or None if there has never been a pair."""
        return self._pipeline.memory

    def learn(self, source: str, target: str) -> None:
        """Adds an approved pair, which the next call uses. It replaces an earlier correction of that source."""
        self._corrections.learn(source, target)

    def withdraw(self, source: str) -> bool:
        """Removes the correction of a source, and returns whether there was one."""
        return self._corrections.withdraw(source)

    def translate(
        self,
        texts: Iterable[str],
        *,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        batch_size: int = DEFAULT_BATCH_SIZE,
        sampling: Sampling | None = None,
        prefixes: Iterable[str] | None = None,
    ) -> list[str]:
        """Returns the best translation of each text, in order. Options left out come from the model's config.

        `prefixes` has for each text the start of its translation, which may be empty or end inside a word.
        """
        nbest_lists = self.translate_nbest(
            texts,
            1,
            beam_size=beam_size,
            length_penalty=length_penalty,
            batch_size=batch_size,
            sampling=sampling,
            confidence=False,
            prefixes=prefixes,
        )
        return [translations[0].text for translations in nbest_lists]

    @rare_collections()
    def translate_nbest(
        self,
        texts: Iterable[str | Segment],
        nbest: int,
        *,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        batch_size: int = DEFAULT_BATCH_SIZE,
        sampling: Sampling | None = None,
        confidence: bool = True,
        prefixes: Iterable[str] | None = None,
    ) -> list[list[Translation]]:
        """Returns the `nbest` translations of each text, best first. A blank text has one, which is blank."""
        if batch_size < 1:
            raise UserError("the batch size must be 1 or more.")
        target = self._tokenizers.target
        strategy = decoding.choose_strategy(self._config.decoding, target, nbest, beam_size, length_penalty, sampling)

        sources = self._normalized(texts)
        starts = _checked_prefixes(prefixes, len(sources))
        seeds = sampling.next_seeds(len(sources)) if sampling else [0] * len(sources)

        one_at_a_time = Lock()  # Two threads in the memory would hand Python's lock to and fro at each call of NumPy.

        def run(chunk: Sequence[int]) -> list[list[Translation]]:
            own = [sources[at] for at in chunk], [starts[at] for at in chunk], [seeds[at] for at in chunk]
            return self._translate_chunk(*own, strategy, batch_size, confidence, one_at_a_time)

        if isinstance(strategy, Sampler) or not self._backend.whole_search(strategy):
            return run(range(len(sources)))
        # Such a search needs no Python, so one chunk's stages can run beside the searches of the others.
        lengths = [len(text if isinstance(text, str) else text.text) + 1 for text in sources]
        return decoding.in_batches(self._backend, run, lengths, min(batch_size, _CHUNK_LINES), _CHUNK_CHARACTERS)

    def _translate_chunk(
        self,
        sources: Sequence[str | Segment],
        starts: Sequence[str],
        seeds: Sequence[int],
        strategy: BeamSearch | Sampler,
        batch_size: int,
        confidence: bool,
        one_at_a_time: Lock,
    ) -> list[list[Translation]]:
        """Translates lines, each of which has its prefix and its seed for sampling."""
        # 1. Stages in. A line gives one segment per sentence, or none if the memory already has its translation.
        with one_at_a_time:
            lines = [
                self._pipeline.enter(text, confidence, composed(start, self._pipeline.normalize))
                for text, start in zip(sources, starts, strict=True)
            ]
        pending, results = dict(enumerate(lines)), dict[int, list[Translation]]()
        while pending:
            found = self._line_drafts(
                [(line, seeds[at]) for at, line in pending.items()], strategy, batch_size, confidence
            )

            # 4. Stages out. A line's stages finish its drafts, or ask for another try if a term or a sentence is lost.
            for (at, line), drafts in zip(list(pending.items()), found, strict=True):
                if line.revise and (revised := line.revise([best for best, *_ in drafts])):
                    pending[at] = revised
                    continue
                results[at] = _finish(pending.pop(at), drafts, strategy.length_penalty)
                if starts[at]:
                    results[at] = _starting_with(
                        starts[at], results[at], str(sources[at]), line, isinstance(strategy, BeamSearch)
                    )
                if line is not lines[at] or starts[at]:
                    results[at] = [replace(translation, revised=line.parts) for translation in results[at]]
        return [results[at] for at in range(len(lines))]

    def _line_drafts(
        self, lines: list[tuple[Passage, int]], strategy: BeamSearch | Sampler, batch_size: int, confidence: bool
    ) -> list[list[list[Draft]]]:
        """Returns the drafts of each segment of each line, best first. A line comes with its seed for sampling."""
        segments = [segment for line, _ in lines for segment in line.parts]

        # 2. Subwords. `network_text` is the segment's text, followed by its near match's translation if it has one.
        sources = self._tokenizers.source.encode([segment.network_text for segment in segments])

        # 3. Search. This gives each segment a list of hypotheses, best first.
        if isinstance(strategy, Sampler):
            max_lengths, constraints, lattices = self._limits(segments, sources)
            seeds = np.array([seed + index for line, seed in lines for index in range(len(line.parts))], np.int64)
            search = None
            results = decoding.sample_all(
                self._backend, sources, strategy, batch_size, max_lengths, seeds, constraints, lattices
            )
        else:
            search = partial(self._search, strategy, batch_size)
            results = search(segments, sources)
        if self._meaning:
            reviewed = self._meaning.review(segments, results, search, checks=confidence)
        else:
            reviewed = [list(map(Reviewed, hypotheses)) for hypotheses in results]

        drafts = map(self._drafts, segments, sources, reviewed)
        return [list(islice(drafts, len(line.parts))) for line, _ in lines]

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """Returns the log-probability of each target, its end symbol included, given its source."""
        return [scored.log_prob for scored in self.score_pieces(sources, targets)]

    def score_pieces(self, sources: Iterable[str], targets: Iterable[str]) -> list[ScoredTarget]:
        """Returns what `score` does, together with each target's subwords and their log-probabilities."""
        return self._forcing.score(self._normalized(sources), self._normalized(targets))

    def attention_maps(self, texts: Sequence[str], translations: Sequence[Translation | str]) -> list[AttentionMap]:
        """Returns an attention map for each text and its translation.

        A translation is a result of `translate_nbest`, or any string. The search keeps no weights, so the network is
        run again over the translation, by teacher forcing.
        """
        if not self.has_attention:
            raise UserError("this model has `model.attention.type: none`, so it has no attention weights to show.")
        return self._forcing.attention_maps(self._normalized(texts), translations)

    def without_held_out(self) -> "Translator":
        """Returns a translator to evaluate with, whose memory lacks the pairs split off for validation and test."""
        pipeline = self._pipeline.without_held_out()
        return Translator(self._backend, self._tokenizers, self._config, pipeline, self._corrections)

    def with_decoding(self, settings: DecodingConfig) -> "Translator":
        """Returns a translator that has these settings in the place of the model's own `decoding`."""
        config = self._config.model_copy(update={"decoding": settings})
        return Translator(self._backend, self._tokenizers, config, self._pipeline, self._corrections)

    def clean(self, text: str) -> str:
        """Returns the text with its spaces tidied and its accents normalised as in this model's training data."""
        return clean(text, self._pipeline.normalize)

    def count_subwords(self, source: str) -> int:
        """Returns the length of a source text in subwords."""
        return self._tokenizers.source.count(source)

    def _normalized(self, texts: Iterable[AnyText]) -> list[AnyText]:
        if isinstance(texts, str):
            raise TypeError("expected a list of texts, not one string")
        normal = partial(composed, normalize=self._pipeline.normalize)
        return [
            cast(AnyText, with_usage(normal(text), usage_of(text)))
            if isinstance(text, str)
            else text.with_text(normal(text.text))
            for text in texts
        ]

    def _search(
        self, beam: BeamSearch, batch_size: int, segments: list[Segment], sources: Sequence[Ids]
    ) -> list[list[Hypothesis]]:
        """Returns each segment's hypotheses. While one sentence of a line is typed, those of the others are kept."""
        settings = beam.beam_size, beam.nbest, beam.length_penalty
        results = [self._recent(each, settings) if each.prefix.is_at_rest else [] for each in segments]
        if new := [index for index, result in enumerate(results) if not result]:
            found = self._search_anew(beam, batch_size, [segments[at] for at in new], [sources[at] for at in new])
            for index, hypotheses in zip(new, found, strict=True):
                results[index][:] = hypotheses
        return results

    def _search_anew(
        self, beam: BeamSearch, batch_size: int, segments: list[Segment], sources: Sequence[Ids]
    ) -> list[list[Hypothesis]]:
        max_lengths, constraints, lattices = self._limits(segments, sources)
        bias = memory_bias_of(segments, self._tokenizers.target)
        neighbours = self._datastores.neighbours(segments)
        return self.search_all(sources, beam, batch_size, max_lengths, constraints, bias, lattices, neighbours)

    def _limits(
        self, segments: list[Segment], sources: Sequence[Ids]
    ) -> tuple[np.ndarray, Constraints | None, list[Lattice]]:
        """Returns the most subwords of each translation, the constraints on its slots and repeats, and its start."""
        pairs = list(zip(segments, sources, strict=True))
        # The match that follows a segment does not count towards its length.
        lengths = [self.count_subwords(segment.text) if segment.match else len(ids) for segment, ids in pairs]
        max_lengths = (2 * max(1.0, self.direction.length_ratio) * np.array(lengths)).astype(np.int64) + 10
        lattices = [self._speller.lattice(segment.prefix) for segment in segments]
        max_lengths = np.maximum(max_lengths, np.array([2 * lattice.length + 10 for lattice in lattices], np.int64))
        if not self._config.text.protect:
            return max_lengths, None, lattices
        is_banned = self._config.decoding.ban_repeats
        may_repeat = [
            not is_banned or has_repeat(ids[:length]) or lattice.has_repeat
            for ids, length, lattice in zip(sources, lengths, lattices, strict=True)
        ]
        texts, ordered_slots = [segment.text for segment in segments], [segment.in_order for segment in segments]
        return max_lengths, Constraints.of(texts, ordered_slots, may_repeat), lattices

    def _drafts(self, segment: Segment, source: Ids, reviewed: list[Reviewed]) -> list[Draft]:
        """Turns a segment's hypotheses into text. If the search found none, the source is copied."""
        if not reviewed:
            return [Draft(segment.text, warnings=("copied",))]
        warnings = ("unknown",) if UNKNOWN in source and not segment.match else ()
        similarity = segment.match.similarity if segment.match and segment.match.is_approved else None
        tokenizer, drafts = self._tokenizers.target, []
        for each in reviewed:
            text = composed(self._speller.decode(each.hypothesis.tokens, segment.prefix), self._pipeline.normalize)
            draft = Draft(
                text,
                each.hypothesis.log_prob,
                tuple(map(tokenizer.pieces.__getitem__, (*each.hypothesis.tokens, END))),
                warnings + each.warnings,
                similarity,
                omitted_words=each.omitted,
                added_words=each.added,
                typed=len(tidy(segment.prefix.text)) - segment.prefix.half_length,
                support=each.hypothesis.support,
                taught_words=each.taught,
            )
            drafts.append(draft)
        return drafts


def _finish(line: Passage, drafts_by_segment: list[list[Draft]], length_penalty: float) -> list[Translation]:
    """Returns a line's translations. The n-th is made of the n-th draft of each of its segments."""
    # A segment that was typed whole has one draft, which serves every rank.
    ranks = max(map(len, drafts_by_segment), default=0)
    parts = zip(line.parts, drafts_by_segment, strict=True)
    drafts_by_segment = [drafts[:1] * ranks if part.prefix.is_whole else drafts for part, drafts in parts]
    drafts_by_rank = zip(*drafts_by_segment, strict=False) if drafts_by_segment else [()]
    first, *others = (_translation(line.finish(drafts), length_penalty) for drafts in drafts_by_rank)
    # The search's choice stays first. With a memory bias, it need not have the best score.
    return [first, *sorted(others, key=lambda translation: -translation.score)]


def _checked_prefixes(prefixes: Iterable[str] | None, count: int) -> list[str]:
    if isinstance(prefixes, str):
        raise TypeError("expected a list of prefixes, not one string")
    starts = [""] * count if prefixes is None else list(prefixes)
    if len(starts) != count:
        raise UserError(f'there are {count} texts but {len(starts)} prefixes. Give "" for a text that has none.')
    return starts


def _starting_with(
    prefix: str, translations: list[Translation], source: str, line: Passage, drops_repeats: bool
) -> list[Translation]:
    """Makes each of a line's translations start with exactly the prefix. Two may then be the same."""
    labels, results = [label for part in line.parts for label in part.target_labels], list[Translation]()
    for each in translations:
        text, is_repaired = spliced(prefix, each.coded, source, labels)
        warnings = [*each.warnings, "repaired"] if is_repaired and "repaired" not in each.warnings else each.warnings
        if not drops_repeats or all(text != other.text for other in results):
            coded = each.coded if text == each.text else each.coded.read(text)
            results.append(replace(each, text=text, warnings=warnings, coded=coded))
    return results


def _translation(draft: Draft, length_penalty: float) -> Translation:
    score = draft.log_prob / max(1, len(draft.pieces)) ** length_penalty
    origin = "memory" if draft.match is not None and not draft.pieces else "model"
    subwords, warnings = list(draft.pieces), list(draft.warnings)
    words = list(draft.omitted_words), list(draft.added_words)
    return Translation(
        str(draft), draft.log_prob, score, subwords, draft.confidence, warnings, origin, draft.match, *words, draft
    )


def _paths(given: File | Sequence[File]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | PathLike) else [Path(file) for file in given]
