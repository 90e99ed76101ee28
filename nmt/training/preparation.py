"""Prepares a corpus for training: learns the tokenizers, the corpus statistics and the memory, and encodes it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress, starmap
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from nmt.config.schema import Config, Languages
from nmt.corpus.kinds import kinds_of
from nmt.corpus.splits import Corpus, TextPair
from nmt.folder import prepared
from nmt.folder.encoded import encoded_sides, write_encoded
from nmt.folder.manifest import Direction
from nmt.folder.model import COUNTERPARTS, MEMORY, PARENT_PAIRS, STATISTICS
from nmt.folder.prepared import BACKGROUND, MONOLINGUAL, OTHER_LANGUAGES, SAMPLE, VARIANTS, Block, Contents
from nmt.folder.tensors import write_tensors
from nmt.languages import base_code
from nmt.log import log
from nmt.stages.examples import ExampleEncoder
from nmt.stages.memory import StoredMemory, TranslationMemory
from nmt.stages.pipeline import example_encoder, network_pair
from nmt.stages.protection.augmentation import align_sample, make_variants
from nmt.stages.protection.counting import count_counterparts
from nmt.stages.protection.learning import learn_statistics
from nmt.stages.protection.marking import SpanFinder
from nmt.stages.protection.statistics import CorpusStatistics
from nmt.symbols import MATCH
from nmt.text.messages import usage_of, with_usage, without_access_keys
from nmt.text.words import has_words, hashed
from nmt.tokenizer import Tokenizers
from nmt.training import second_process
from nmt.training.background import by_direction, tagging
from nmt.training.memory import build_memory
from nmt.training.parent_pairs import ParentPairs, pairs_to_rehearse
from nmt.training.terms import LearnTerms, Terms
from nmt.training.vocabulary import check_borrowed, tokenizers_for

SAMPLE_PAIRS = 200_000
_KIND_SAMPLE = 2000
_WORTH_A_PROCESS = 5000  # pairs
_WITHOUT_CONTEXT = 4  # one source in so many is trained on without its context, since a plain line has none
_MOST_WORDLESS = 0.05  # if a larger share of the pairs changes a line without words, such lines are not copied


class Inherited(NamedTuple):
    """Holds what preparing takes from other models, or from the run itself when its data is made again."""

    tokenizers: Tokenizers | None
    may_grow: bool
    statistics: Mapping[Languages, CorpusStatistics | None]
    memories: Mapping[Languages, StoredMemory | None]
    pairs: Mapping[Languages, ParentPairs]
    is_from_same_run: bool = False


def prepare(corpus: Corpus, config: Config, inherited: Inherited, folder: Path, learn_terms: LearnTerms) -> Contents:
    """Writes the prepared data into the folder, and describes it.

    The encoded pairs stand direction by direction, and the background follows. The variants of all directions, which
    are pairs with a word turned into a slot, come last.
    """
    trained = corpus.directions.trained
    is_sampled = {languages: sample_rows(corpus, languages) for languages in trained}
    samples = {each: list(compress(corpus.training_pairs(each), is_sampled[each])) for each in trained}
    if config.text.protect:
        samples = {each: list(starmap(without_access_keys, sample)) for each, sample in samples.items()}
    tokenizers = inherited.tokenizers
    if not tokenizers or inherited.may_grow:
        tokenizers = tokenizers_for(corpus, samples, config, old=tokenizers)
    elif not inherited.is_from_same_run:
        check_borrowed(tokenizers, corpus, samples)
    prepared.write_tokenizers(folder, tokenizers)

    background = by_direction(corpus.background[: config.data.background_pairs], corpus.directions)
    written, blocks, variant_rows = [], list[Block](), list[int]()
    forms: dict[Languages, _NetworkForm] = {}
    for number, languages in enumerate(trained, start=1):
        is_offered = languages in corpus.directions.offered
        direction = Direction(source_lang=languages[0], target_lang=languages[1], number=number, is_offered=is_offered)
        sample, parent_pairs = samples[languages], inherited.pairs.get(languages)
        matches = list[TextPair]()
        if languages in background:
            background[languages], matches = _held_to_terms(background[languages], learn_terms(tuple(sample)))
        data = _DirectionData(
            corpus,
            config,
            direction,
            tokenizers.into(languages[1]),
            folder,
            sample,
            distilled=corpus.distilled.get(languages, []),
            rehearsed=_rehearsed(corpus, direction, parent_pairs) if parent_pairs and config.training.rehearsal else [],
            background=background.get(languages, []),
            background_matches=matches,
        )
        forms[languages], variants = data.write(np.flatnonzero(is_sampled[languages]).tolist(), inherited)
        variant_rows += (sum(block.pairs for block in blocks) + row for row in variants)
        for entry, count in corpus.counts(languages).items():
            blocks.append(Block(count, config.data.train[entry].weight or 1, number))
        if data.distilled:
            blocks.append(Block(len(data.distilled), 1, number))
        if data.rehearsed:
            weight = min(1, config.training.rehearsal / len(inherited.pairs) / len(data.rehearsed))
            blocks.append(Block(len(data.rehearsed), weight, number))
        written.append((data, variants))
    for languages, pairs in background.items():
        # Pairs in other languages get their slots as the main direction's do, and no matches.
        form = forms.get(languages) or replace(forms[trained[0]], memory=None)
        write_encoded(starmap(form.of, pairs), len(pairs), tagging(tokenizers, languages), folder)
        kind = BACKGROUND if languages in corpus.directions.offered else OTHER_LANGUAGES
        blocks.append(Block(len(pairs), config.data.background_weight or 1, kind))
    for data, variants in written:
        write_encoded(variants.values(), len(variants), data.tokenizers, folder)
    np.array(variant_rows, dtype="<i8").tofile(folder / VARIANTS)
    directions = [data.direction for data, _ in written]
    _measure_lengths(directions, blocks, tokenizers, folder)
    return Contents(directions, blocks, prepared.write_held_out(corpus, directions, folder))


def sample_rows(corpus: Corpus, languages: Languages) -> np.ndarray:
    """Returns a mask of the direction's pairs that the tokenizer and the stages learn from."""
    pairs, most = sum(corpus.counts(languages).values()), SAMPLE_PAIRS / len(corpus.directions.trained)
    return np.random.default_rng(corpus.data.seed).random(pairs, np.float32) < most / pairs


def _held_to_terms(background: list[TextPair], terms: Terms) -> tuple[list[TextPair], list[TextPair]]:
    """Returns the background's pairs that do not go against the user's terms, and those that may be matches."""
    kept = terms.without_rivals(background)
    if dropped := len(background) - len(kept):
        log.info(f"Left out: {dropped:,} pairs of the background that have another word for one of your terms")
    # The network copies from its match, so there the rule has no exceptions.
    return kept, list(filter(terms.are_kept, kept))


def _rehearsed(corpus: Corpus, direction: Direction, parent_pairs: ParentPairs) -> list[TextPair]:
    """Picks the parent's pairs to rehearse."""
    pairs = pairs_to_rehearse(corpus, direction, parent_pairs["train"])
    log.info(f"Each epoch also draws from {len(pairs):,} of the parent's pairs (`training.rehearsal`).")
    return pairs


@dataclass(frozen=True)
class _NetworkForm:
    """Writes one direction's pairs as the network reads them."""

    span_finder: SpanFinder | None = None
    memory: TranslationMemory | None = None
    """This is where the matches come from, if the network reads any."""

    def of(self, source: str, target: str, marked: TextPair | None = None) -> TextPair:
        """Returns a pair with its slots and its match. `marked` is the pair with its slots, if that is at hand."""
        if self.span_finder:
            source, target = without_access_keys(source, target)
        if usage_of(source).context and hashed(source) % _WITHOUT_CONTEXT == 0:
            source = with_usage(source, usage_of(source)._replace(context=""))
        match = self.memory.nearest(source, other_than_itself=True) if self.memory else None
        if marked and not match:
            return marked
        segment, target = network_pair(self.span_finder, source, target, match)
        return segment.network_text, target


@dataclass(frozen=True)
class _DirectionData:
    """Writes one direction's part of the prepared data."""

    corpus: Corpus
    config: Config
    direction: Direction
    tokenizers: Tokenizers
    folder: Path
    sample: list[TextPair]
    distilled: list[TextPair]
    """These are the teacher's translations, which follow the run's own pairs."""
    rehearsed: list[TextPair]
    """These are the parent's pairs, which follow those."""
    background: list[TextPair]
    background_matches: list[TextPair]

    def write(self, rows: list[int], inherited: Inherited) -> tuple[_NetworkForm, dict[int, TextPair]]:
        """Writes all but the variants. Returns the pairs' form, and the variants by the rows of their pairs.

        `rows` are the sample's.
        """
        direction, corpus = self.direction, self.corpus
        prepared.write_pairs(self.folder, SAMPLE, self.sample, direction)
        if lines := corpus.monolingual.get(direction.languages):
            prepared.write_lines(self.folder / direction.file_name(MONOLINGUAL), lines)
        if parent_pairs := inherited.pairs.get(direction.languages):
            self._keep_parent_pairs(parent_pairs)
        own = sum(corpus.counts(direction.languages).values())
        rows = [*rows, *range(own, own + min(len(self.distilled), SAMPLE_PAIRS))]
        with self._counting_counterparts(parent_pairs) as counterparts:
            span_finder, marked, variants = (
                self._write_statistics(inherited) if self.config.text.protect else (None, [], {})
            )
            write_tensors(self.folder / direction.file_name(COUNTERPARTS), counterparts())
        has_memory = self.config.data.memory and direction.is_offered
        reads_matches = has_memory and MATCH in self.tokenizers.source.pieces
        encode = example_encoder(span_finder.statistics if span_finder else None, self.tokenizers, direction)
        memory = self._write_memory(inherited, encode if reads_matches else None) if has_memory else None
        if memory and not reads_matches:
            log.warning("with this tokenizer the model cannot learn to adapt matches, so only exact ones are used.")
        form = _NetworkForm(span_finder, memory if reads_matches else None)
        self._note_stages(bool(memory), reads_matches)
        marked_by_row = dict(zip(rows, marked, strict=False))
        pairs = chain(corpus.training_pairs(direction.languages), self.distilled, self.rehearsed)
        network_pairs = (form.of(*pair, marked_by_row.get(row)) for row, pair in enumerate(pairs))
        write_encoded(network_pairs, own + len(self.distilled) + len(self.rehearsed), self.tokenizers, self.folder)
        return form, {rows[index]: variant for index, variant in variants.items()}

    def _counting_counterparts(
        self, parent_pairs: ParentPairs | None
    ) -> AbstractContextManager[Callable[[], dict[str, np.ndarray]]]:
        """Gives a function that returns the counterparts. They are counted beside the statistics, where that pays."""
        distilled = self.corpus.newly_distilled.get(self.direction.languages, [])
        others = distilled[:SAMPLE_PAIRS] + self.background[:SAMPLE_PAIRS]
        corpora = self.sample, parent_pairs["train"] if parent_pairs else [], others
        if self.config.text.protect and sum(map(len, corpora)) >= _WORTH_A_PROCESS:
            return second_process.started(count_counterparts, *corpora)
        return nullcontext(partial(count_counterparts, *corpora))

    def _write_statistics(self, inherited: Inherited) -> tuple[SpanFinder, list[TextPair], dict[int, TextPair]]:
        """Writes the corpus statistics.

        Returns their span finder, the sample and the teacher's pairs with slots, and the variants of those.
        """
        tokenizer, old = self.tokenizers.source.tagging(), inherited.statistics.get(self.direction.languages)
        distilled, background = self.distilled[:SAMPLE_PAIRS], self.background[:SAMPLE_PAIRS]
        if old and inherited.is_from_same_run:
            statistics = old
        else:
            statistics = learn_statistics(self.sample, tokenizer)
            statistics = old.extended(statistics) if old else statistics
            if distilled or background:
                statistics = statistics.with_outside(learn_statistics(distilled + background, tokenizer))
        span_finder = SpanFinder(statistics, tokenizer, base_code(self.direction.source_lang))
        pairs = list(starmap(_NetworkForm(span_finder).of, self.sample + distilled))
        lexicon, variants = make_variants(pairs, self.config.data.seed)
        for index, (source, target) in variants.items():
            variants[index] = with_usage(source, usage_of(pairs[index][0])), target
        if background:
            lexicon = lexicon.extended(align_sample(background, Random(self.config.data.seed))[1].lexicon)
        span_finder.statistics = statistics = replace(statistics, lexicon=statistics.lexicon.extended(lexicon))
        write_tensors(self.folder / self.direction.file_name(STATISTICS), *statistics.stored())
        return span_finder, pairs, variants

    def _write_memory(self, inherited: Inherited, encode: ExampleEncoder | None) -> TranslationMemory:
        """Writes the translation memory, and returns the part of it that training may see."""
        languages = self.direction.languages
        memory = build_memory(self.corpus, languages, inherited.memories.get(languages), self.background_matches)
        write_tensors(
            self.folder / self.direction.file_name(MEMORY),
            (memory.with_examples(encode) if encode else memory).arrays(),
        )
        held_out, trained = (len(part.sizes) for part in memory.approved)
        log.info(f"Memory: {trained + held_out:,} pairs, of which training and scoring leave out {held_out:,}")
        if memory.background:
            log.info(f"Near matches also come from {len(memory.background.sizes):,} pairs of the background.")
        return TranslationMemory([memory.trained], background=memory.background)

    def _keep_parent_pairs(self, pairs: ParentPairs) -> None:
        """Stores the parent's pairs."""
        rows = {split: [(*pair, *usage_of(pair[0])) for pair in each] for split, each in pairs.items()}
        write_tensors(self.folder / self.direction.file_name(PARENT_PAIRS), {}, rows)

    def _note_stages(self, has_memory: bool, reads_matches: bool) -> None:
        """Records in the direction which optional stages suit this corpus, and its ratio of characters."""
        # In a corpus that spells out numbers, say, a line without words is there to be translated.
        sample = self.sample + self.rehearsed
        wordless = sum(source != target and not has_words(source) for source, target in sample)
        stages = {
            "spacing": True,
            "wordless": wordless <= _MOST_WORDLESS * len(sample),
            "memory": has_memory,
            "matches": reads_matches,
            # In phones, say, a digit or a repeat is no sign of a fault.
            "unchecked": not self.config.text.protect and "text" not in kinds_of(sample[:_KIND_SAMPLE]),
        }
        self.direction.stages = [name for name, is_used in stages.items() if is_used]
        sources, targets = (sum(map(len, side)) for side in zip(*sample, strict=True))
        self.direction.character_ratio = targets / sources


def _measure_lengths(directions: list[Direction], blocks: list[Block], tokenizers: Tokenizers, folder: Path) -> None:
    """Records in each direction its longest source and its ratio of tokens, leaving memory matches aside."""
    source, target = encoded_sides(folder, tokenizers)
    has_matches = any("matches" in each.stages for each in directions)
    source_lengths, end = source.lengths_before(tokenizers.source.id_of(MATCH) if has_matches else None), 0
    for direction in directions:
        rows = slice(end, end + sum(block.pairs for block in blocks if block.direction == direction.number))
        end = rows.stop
        direction.longest_source = int(source_lengths[rows].max())
        direction.length_ratio = min(100.0, float(target.lengths[rows].sum() / source_lengths[rows].sum()))
