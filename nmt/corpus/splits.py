"""Makes the training, validation and test sets from the corpora that a config names.

`Corpus.__init__` lists the steps, and its methods follow in the same order.
"""

import hashlib
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import compress, groupby
from pathlib import Path
from typing import IO, Literal, NamedTuple, get_args

import numpy as np

from nmt.config.schema import CorpusEntry, DataConfig, Languages
from nmt.corpus.approval import without_outdated
from nmt.corpus.background import BackgroundPair, OwnText, read_background
from nmt.corpus.cleaning import DROP_KEYS, Cleaner, sentence_length
from nmt.corpus.directions import Directions, in_words, reverse
from nmt.corpus.entries import name_of, read_entry
from nmt.corpus.monolingual import monolingual_files, read_monolingual
from nmt.corpus.pairs import Pair
from nmt.corpus.plurals import in_branches
from nmt.errors import UserError
from nmt.log import log, progress_bar
from nmt.text.lines import tidy
from nmt.text.messages import MessageUsage, with_usage

HELD_OUT_SPLITS = ("valid", "test")
MAX_HELD_OUT_SENTENCES = 1000
MONOLINGUAL_PER_PAIR, MOST_MONOLINGUAL = 16, 500_000
_LIKENESS_SAMPLE = 100_000
_EXAMPLE_LINES = 5  # how many dropped lines are listed for each reason
TextPair = tuple[str, str]
Origin = Literal["given", "split off", "the training pairs", "the parent's"]


class HeldOut(NamedTuple):
    """Holds one corpus's part of the validation or the test set."""

    name: str
    languages: Languages
    pairs: list[TextPair]
    origin: Origin


ParentSets = Mapping[Languages, Mapping[str, Sequence[TextPair]]]
"""Maps a direction and a split to the pairs that a parent model held out."""


@contextmanager
def open_corpus(
    data: DataConfig, scratch: Path | None = None, normalize: str = "nfc", parent_sets: ParentSets | None = None
) -> Iterator["Corpus"]:
    """Reads and splits the corpora. The training pairs can be read until the `with` block ends."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n", dir=scratch) as spool:
        yield Corpus(data, spool, normalize, parent_sets or {}, scratch)


class Corpus:
    """Holds a run's filtered training pairs, its validation and test sets, its monolingual text and its background.

    The training pairs are read as a stream and kept in a temporary file, the spool. For each of them, memory holds
    only its entry's index in `data.train` and whether it is still in the training set.
    """

    def __init__(
        self, data: DataConfig, spool: IO[str], normalize: str, parent_sets: ParentSets, scratch: Path | None
    ) -> None:
        self.data, self.directions, self._spool, self._normalize = data, Directions(data), spool, normalize
        self._entry_languages = [self.directions.of(entry) for entry in data.train]
        self._split_by = cache(self.directions.split_by)
        self._training_files = 0
        self.dropped: Counter[str] = Counter()
        self.dropped_lines: dict[str, list[str]] = defaultdict(list)
        self.words = 0  # on both sides together
        self.characters: set[str] = set()

        # 1. Read the validation and test sets that the config gives, so that the filter can find leaks.
        self.held_out = {split: self._read_given(split) for split in HELD_OUT_SPLITS}
        # 2. Filter the training pairs.
        keys, self._entries = self._filter_training_pairs()
        self._in_training = np.ones(len(keys), dtype=bool)
        # 3. For each language pair, split off the sets that the config does not give.
        for languages in dict.fromkeys(map(self._split_by, self._entry_languages)):
            self._split_off(keys, languages, parent_sets)
        # 4. Report the sizes, and the given sentences that also occur in training.
        self.overlap = {split: self._count_overlap(split, keys[self._in_training]) for split in HELD_OUT_SPLITS}
        self._log_counts()
        # 5. Sample the monolingual text: targets to back-translate, and sources for a teacher to translate.
        self.monolingual = {way: self._read_monolingual(way) for way in self.directions.back_translated}
        taught = [way for way in self.directions.taught if monolingual_files(data, way[0])]
        self.untranslated = {way: self._read_monolingual(way, of_sources=True) for way in taught}
        self.distilled: dict[Languages, list[TextPair]] = {}
        """These are the teacher's translations, once `add_distilled` has been given them."""
        self.newly_distilled: dict[Languages, list[TextPair]] = {}
        """Of those, these have sources that are no training sources."""
        # 6. Read the background, and rank it by its likeness to the training pairs.
        self.background = self._read_background(keys, scratch) if data.background else []

    # Step 1: reading

    def _read_given(self, split: str) -> list[HeldOut]:
        """Reads `data.valid` or `data.test`. These are not filtered, so that scores stay comparable."""
        given = []
        for entry in getattr(self.data, split) or ():
            pairs = [pair.checked(name).texts for name, pair in self._read(split, entry)]
            given.append(HeldOut(name_of(entry), self.directions.of(entry), pairs, "given"))
        for languages in dict.fromkeys(part.languages for part in given):
            if not any(all(pair) for part in given if part.languages == languages for pair in part.pairs):
                problem = f"it has no {in_words(languages)} pair with text on both sides"
                raise UserError(f"`data.{split}` is empty: {problem}.")
        return [part for part in given if part.pairs]

    def _read(self, split: str, entry: CorpusEntry) -> Iterator[tuple[str, Pair]]:
        """Yields each pair with its file's name, and logs one pair of a file so that the user can check its sides."""
        source_lang, target_lang = self.data.languages_of(entry)
        for reading in read_entry(entry, self.data, self._normalize):
            self._training_files += split == "train"
            if split != "background" or reading.assumed_columns:  # a background may have hundreds of files
                log.info(f"{split}: {reading.name}: {reading.layout}")
            needs_example = split == "train" or bool(reading.assumed_columns)
            units = (
                reading.pairs if split in HELD_OUT_SPLITS else in_branches(reading.units, target_lang, with_whole=False)
            )
            for pair in progress_bar(f"Reading {split}", iterable=units, unit=" pairs", unit_scale=True):
                if needs_example and pair.source and pair.target and not pair.left_out:
                    log.info(f"  {source_lang}: {pair.source:.200}\n  {target_lang}: {pair.target:.200}")
                    if columns := reading.assumed_columns:
                        log.info(f"  The wrong way round? Then give {{path: ..., columns: {list(columns[::-1])}}}.")
                    needs_example = False
                yield reading.name, pair

    # Step 2: filtering

    def _filter_training_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Writes the pairs that pass the `Cleaner` to the spool, and returns each one's key and entry index."""
        keys, counts = array("Q"), [0] * len(self.data.train)
        has_source = has_target = False
        cleaner = Cleaner(self.data, self._all_held_out_pairs(), has_directions=len(self.directions.offered) > 1)
        for index, entry in enumerate(self.data.train):
            for name, pair in self._read("train", entry):
                has_source, has_target = has_source or bool(pair.source), has_target or bool(pair.target)
                if reason := cleaner.drop_reason(pair):
                    self._note_drop(reason, name, pair.line)
                    continue
                line = f"{pair.source}\t{pair.target}\n"
                self._spool.write("\t".join([*pair.usage, line]))
                keys.append(self._pair_key(pair[:2], self._entry_languages[index]))
                counts[index] += 1
                self.words += sentence_length(line)
                self.characters.update(line)
        for languages in self._entry_languages:
            if languages not in compress(self._entry_languages, counts):
                which = f" from {in_words(languages)}" if len(set(self._entry_languages)) > 1 else ""
                raise UserError(f"`data.train` has no usable pair{which}: {self._why_none(has_source, has_target)}.")
        return np.frombuffer(keys, np.uint64), np.repeat(np.arange(len(counts), dtype=np.uint16), counts)

    def _note_drop(self, reason: str, name: str, line: int) -> None:
        self.dropped[reason] += 1
        if len(self.dropped_lines[reason]) < _EXAMPLE_LINES:
            has_several_files = self._training_files > 1 or len(self.data.train) > 1
            self.dropped_lines[reason].append(f"{name}:{line}" if has_several_files else str(line))

    def _why_none(self, has_source: bool, has_target: bool) -> str:
        if not (has_source or has_target) or not self.dropped:
            return "it is empty, or none of it is translated"
        if not (has_source and has_target):
            source_lang, target_lang = self._entry_languages[0]
            side = f"target side ({target_lang})" if has_source else f"source side ({source_lang})"
            return f"its {side} is empty in every row. Check the file, or its `columns`"
        keys = " and ".join(DROP_KEYS[reason] for reason in self.dropped if reason in DROP_KEYS)
        return f"all were dropped ({self._drops()})" + (f". See {keys}" if keys else "")

    # Step 3: splitting

    def _key(self, text: str) -> int:
        """Returns a seeded hash of a sentence. Sorting by it shuffles the sentences, whatever their order on file."""
        digest = hashlib.blake2b(f"{self.data.seed} {text.casefold()}".encode(), digest_size=8).digest()
        return int.from_bytes(digest)

    def _pair_key(self, pair: TextPair, languages: Languages) -> int:
        """Returns the key of the side that the language pair is split by, which is usually the source."""
        return self._key(pair[0] if languages == self._split_by(languages) else pair[1])

    def _keys(self, parts: Iterable[HeldOut]) -> np.ndarray:
        return np.array([self._pair_key(pair, part.languages) for part in parts for pair in part.pairs], np.uint64)

    def _split_off(self, keys: np.ndarray, languages: Languages, parent_sets: ParentSets) -> None:
        """Moves the sentences with the smallest keys to the missing splits: 5% to each, and 1,000 at most.

        All translations of one sentence have one key, so they move together and none stays behind in training.
        """
        missing = [split for split in HELD_OUT_SPLITS if not self.held_out_for(split, languages)]
        if not missing:
            return
        entries = [index for index, written in enumerate(self._entry_languages) if self._split_by(written) == languages]
        in_languages = np.isin(self._entries, entries)
        if in_languages.sum() < self.data.min_pairs_to_split:
            for split in missing:
                self._fill_without_splitting(split, in_languages, languages, parent_sets)
            return
        given = self._keys(self._held_out_parts("given"))
        distinct = np.sort(keys[in_languages])
        distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])]
        count = min(MAX_HELD_OUT_SENTENCES, max(1, len(distinct) // 20))
        candidates = np.setdiff1d(distinct[: 2 * count + len(given)], given)
        if len(candidates) < count * len(missing) or len(distinct) <= count * len(missing):
            raise UserError(
                f"`data.train` has too few source sentences of its own to split off {' and '.join(missing)} for "
                f"{in_words(languages)}. Add pairs, or give {' and '.join(f'`data.{split}`' for split in missing)}."
            )
        for index, split in enumerate(missing):
            chosen = in_languages & np.isin(keys, candidates[index * count : (index + 1) * count])
            self._hold_out(split, chosen, "split off")
            self._in_training &= ~chosen

    def _fill_without_splitting(self, split: str, mask: np.ndarray, languages: Languages, parent: ParentSets) -> None:
        """Fills a split of a corpus too small to spare any pair: with the parent's unseen pairs, or else its own."""
        seen = {text.casefold() for _, pair in self._spooled(mask) for text in pair}
        inherited = []
        for direction in self.directions.offered:
            pairs = [pair for pair in parent.get(direction, {}).get(split, ()) if pair[0].casefold() not in seen]
            if pairs and self._split_by(direction) == languages:
                inherited.append(HeldOut("the parent's", direction, pairs, "the parent's"))
        # Validation also watches how well the new pairs are learnt. The test score is of unseen ones alone.
        if split == "valid" or not inherited:
            self._hold_out(split, mask, "the training pairs")
        self.held_out[split] += inherited

    def _hold_out(self, split: str, mask: np.ndarray, origin: Origin) -> None:
        """Adds the masked pairs to a split, as one part for each entry."""
        for entry, rows in groupby(self._spooled(mask), key=lambda row: row[0]):
            name, pairs = name_of(self.data.train[entry]), [pair for _, pair in rows]
            self.held_out[split].append(HeldOut(name, self._entry_languages[entry], pairs, origin))

    def _spooled(self, mask: np.ndarray) -> Iterator[tuple[int, TextPair]]:
        """Reads the masked pairs back from the spool, each with its entry index."""
        self._spool.seek(0)
        for entry, line in zip(self._entries[mask], compress(self._spool, mask), strict=True):
            context, category, source, target = line[:-1].split("\t")
            yield entry, (with_usage(source, MessageUsage(context, category)), target)

    # Step 4: reporting

    def _count_overlap(self, split: str, training_keys: np.ndarray) -> int:
        given = self._keys(part for part in self.held_out[split] if part.origin == "given")
        # The inner test leaves only a few training keys for the outer one to sort.
        return int(np.isin(given, training_keys[np.isin(training_keys, given)]).sum())

    def _drops(self) -> str:
        return ", ".join(f"{count:,} as `{reason}`" for reason, count in self.dropped.items())

    def _log_counts(self) -> None:
        sizes, only_trained_on = f"{self._in_training.sum():,} train", []
        for split, parts in self.held_out.items():
            origins = ", ".join(sorted({part.origin for part in parts} - {"given"}))
            sizes += f", {len(self.held_out_pairs(split)):,} {split}" + (f" ({origins})" if origins else "")
            if all(part.origin == "the training pairs" for part in parts):
                only_trained_on.append(split)
        log.info(f"Pairs: {sizes}" + (f". Dropped from training: {self._drops()}" if self.dropped else ""))
        for split, count in self.overlap.items():
            if count:
                log.warning(
                    f"{count:,} of the {len(self.held_out_pairs(split)):,} {split} sentences also occur in training. "
                    f"`{DROP_KEYS['leak']}: true` drops those pairs."
                )
        if only_trained_on:
            log.warning(
                f"with under {self.data.min_pairs_to_split:,} pairs (`data.min_pairs_to_split`), all are trained on. "
                f"So the {' and '.join(only_trained_on)} scores show only how well these were learnt."
            )

    # Step 5: monolingual text

    def _read_monolingual(self, direction: Languages, of_sources: bool = False) -> list[str]:
        held_out = {text.casefold() for pair in self._all_held_out_pairs() for text in pair}
        limit = min(MOST_MONOLINGUAL, MONOLINGUAL_PER_PAIR * sum(self.counts(direction).values()))
        if of_sources:  # a teacher's translations are good enough to outnumber the real pairs
            direction, limit = reverse(direction), MOST_MONOLINGUAL
        names = monolingual_files(self.data, direction[1])
        return read_monolingual(names, direction, self.data, self._normalize, held_out, self._key, limit)

    # Step 6: background

    def _read_background(self, keys: np.ndarray, scratch: Path | None) -> list[BackgroundPair]:
        own = OwnText(
            self._key,
            self._pair_key,
            sources={direction: self._source_keys(direction, keys) for direction in self.directions.offered},
            held_out=set(self._keys(self._held_out_parts(*get_args(Origin))).tolist()),
            references={self._key(target) for _, target in self._all_held_out_pairs()},
        )
        every = 1 + len(keys) // _LIKENESS_SAMPLE
        samples = {direction: list(self.training_pairs(direction, every)) for direction in self.directions.offered}

        def read(entry: CorpusEntry) -> Iterator[Pair]:
            return (pair for _, pair in self._read("background", entry))

        return read_background(self.data, read, own, samples, scratch)

    def _source_keys(self, direction: Languages, keys: np.ndarray) -> set[int]:
        """Returns the keys of a direction's sources in all splits. `keys` are those that the pairs were split by."""
        parts = (part for split in HELD_OUT_SPLITS for part in self.held_out_for(split, direction))
        held_out = {self._key(source) for part in parts for source, _ in part.pairs}
        if direction == self._split_by(direction):
            return held_out.union(keys[self._training_mask(direction)].tolist())
        return held_out.union(self._key(source) for source, _ in self.training_pairs(direction))

    def _training_mask(self, direction: Languages | None) -> np.ndarray:
        return self._in_training & np.isin(self._entries, list(self.counts(direction)))

    # The result, as training reads it

    def counts(self, direction: Languages | None = None) -> dict[int, int]:
        """Returns the number of training pairs of each entry that serves the direction, by its index."""
        counts = np.bincount(self._entries[self._in_training], minlength=len(self.data.train)).tolist()
        serves = (not direction or self.directions.serves(written, direction) for written in self._entry_languages)
        return dict(compress(enumerate(counts), serves))

    def training_pairs(self, direction: Languages | None = None, every: int = 1) -> Iterator[TextPair]:
        """Yields a direction's training pairs, reversed where needed, or with no direction all pairs as written.

        With `every` above 1, it yields only one in that many.
        """
        mask = self._training_mask(direction)
        if every > 1:
            mask[np.flatnonzero(mask)[np.arange(mask.sum()) % every > 0]] = False
        for entry, pair in self._spooled(mask):
            yield pair if direction in (None, self._entry_languages[entry]) else pair[::-1]

    def add_distilled(self, distilled: dict[Languages, list[TextPair]]) -> None:
        """Takes the teacher's pairs, and notes those with new sources.

        Only these may be counted with the training pairs. A second translation would make a rare word look repeated,
        and so let it into an export.
        """
        self.distilled = distilled
        for direction, pairs in distilled.items():
            new = {source for source, _ in pairs}.difference(source for source, _ in self.training_pairs(direction))
            self.newly_distilled[direction] = [pair for pair in pairs if pair[0] in new]

    def held_out_pairs(self, split: str) -> list[TextPair]:
        """Returns all pairs of the validation or the test set, as they are written."""
        return [pair for part in self.held_out[split] for pair in part.pairs]

    def held_out_for(self, split: str, direction: Languages) -> list[HeldOut]:
        """Returns a split's parts in this direction. If it has none, those of the opposite direction are reversed."""
        if parts := [part for part in self.held_out[split] if part.languages == direction]:
            return parts
        opposite = (part for part in self.held_out[split] if part.languages == reverse(direction))
        return [part._replace(languages=direction, pairs=[pair[::-1] for pair in part.pairs]) for part in opposite]

    def approved_pairs(self, direction: Languages) -> Iterator[TextPair]:
        """Yields the pairs of `data.train` for a translation memory, with their spacing as it was written.

        They include those that are split off or too long to train on, but none that the user gave as `valid` or `test`.
        """
        parts = self._held_out_parts("given")
        given = {pair if part.languages == direction else pair[::-1] for part in parts for pair in part.pairs}
        leaks = set(self._keys(parts).tolist()) if self.data.drop_leaks else set()
        for index in self.counts(direction):
            written = self._entry_languages[index]
            step = 1 if written == direction else -1
            readings = read_entry(self.data.train[index], self.data, self._normalize)
            pairs: Iterator[Pair] = (pair for reading in readings for pair in reading.pairs)
            pairs = without_outdated(pairs, side=0 if step == 1 else 1)
            for pair in in_branches(pairs, written[1], with_whole=True):
                is_given = pair[:2][::step] in given or self._pair_key(pair[:2], written) in leaks
                if pair.source and pair.target and not pair.is_ragged and not is_given:
                    yield pair.approved if step == 1 else pair.as_written[::-1]

    def held_out_test(self, direction: Languages, with_given: bool) -> Callable[[TextPair], bool]:
        """Returns a function that tells whether a pair's sentence is in the validation or the test set."""
        parts = self._held_out_parts("split off", "the parent's")
        if with_given:
            parts += self._held_out_parts("given")
        keys = set(self._keys(parts).tolist())
        return lambda pair: self._pair_key((tidy(pair[0]), tidy(pair[1])), direction) in keys

    def _held_out_parts(self, *origins: Origin) -> list[HeldOut]:
        return [part for parts in self.held_out.values() for part in parts if part.origin in origins]

    def _all_held_out_pairs(self) -> list[TextPair]:
        return self.held_out_pairs("valid") + self.held_out_pairs("test")
