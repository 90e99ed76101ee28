"""Reads a config's corpora once, as a stream: filters the training pairs and splits off what is missing."""

import hashlib
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import compress
from pathlib import Path
from typing import IO, Literal, NamedTuple

import numpy as np

from nmt.config.schema import CorpusEntry, DataConfig, Languages
from nmt.corpus.approval import without_outdated
from nmt.corpus.cleaning import DROP_KEYS, Cleaner, sentence_length
from nmt.corpus.directions import Directions, in_words, reverse
from nmt.corpus.entries import name_of, read_entry
from nmt.corpus.monolingual import monolingual_files, read_monolingual
from nmt.corpus.pairs import Pair
from nmt.errors import UserError
from nmt.log import log, progress_bar
from nmt.text.lines import tidy

HELD_OUT_SPLITS = ("valid", "test")
MAX_HELD_OUT_SENTENCES = 1000
MONOLINGUAL_PER_PAIR, MOST_MONOLINGUAL = 16, 500_000
_EXAMPLE_LINES = 5
TextPair = tuple[str, str]


class HeldOut(NamedTuple):
    """One corpus's part of the validation or the test set."""

    name: str
    languages: Languages
    pairs: list[TextPair]
    origin: Literal["given", "split off", "the training pairs", "the parent's"]


ParentSets = Mapping[Languages, Mapping[str, Sequence[TextPair]]]
"""These are a parent model's pairs, by their direction and their split."""


@contextmanager
def open_corpus(
    data: DataConfig, scratch: Path | None = None, normalize: str = "nfc", parent_sets: ParentSets | None = None
) -> Iterator["Corpus"]:
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n", dir=scratch) as spool:
        yield Corpus(data, spool, normalize, parent_sets or {})


class Corpus:
    """The training pairs wait in a temporary file. Memory holds only a few bytes for each."""

    def __init__(self, data: DataConfig, spool: IO[str], normalize: str, parent_sets: ParentSets) -> None:
        self.data, self.directions, self._spool, self._normalize = data, Directions(data), spool, normalize
        self._written, self._files = list(map(self.directions.of, data.train)), 0
        self._split_by = cache(self.directions.split_by)
        self.dropped: Counter[str] = Counter()
        self.dropped_lines: dict[str, list[str]] = defaultdict(list)
        self.words = 0
        """On both sides."""
        self.characters: set[str] = set()
        self.held_out = {split: self._read_held_out(split) for split in HELD_OUT_SPLITS}
        keys, self._entries = self._spool_training_pairs()
        self._in_training = np.ones(len(keys), dtype=bool)
        for languages in dict.fromkeys(map(self._split_by, self._written)):
            self._split_off(keys, languages, parent_sets)
        training_keys = keys[self._in_training]
        self.overlap = {
            split: int(np.isin(held, training_keys[np.isin(training_keys, held)]).sum())
            for split in HELD_OUT_SPLITS
            for held in [self._keys([each for each in self.held_out[split] if each.origin == "given"])]
        }
        self._log_counts()
        self.monolingual = {
            direction: self._read_monolingual(direction) for direction in self.directions.back_translated
        }

    def counts(self, direction: Languages | None = None) -> dict[int, int]:
        """The number of training pairs of each entry that teaches the direction, by its place in `data.train`."""
        counts = np.bincount(self._entries[self._in_training], minlength=len(self._written)).tolist()
        serves = (not direction or self.directions.serves(each, direction) for each in self._written)
        return dict(compress(enumerate(counts), serves))

    def training_pairs(self, direction: Languages | None = None, every: int = 1) -> Iterator[TextPair]:
        """Those that teach the direction, turned its way. With none, all as they are written."""
        wanted = self._in_training & np.isin(self._entries, list(self.counts(direction)))
        if every > 1:
            wanted[np.flatnonzero(wanted)[np.arange(wanted.sum()) % every > 0]] = False
        for entry, pair in self._spooled(wanted):
            yield pair if direction in (None, self._written[entry]) else (pair[1], pair[0])

    def held_out_pairs(self, split: str) -> list[TextPair]:
        return [pair for each in self.held_out[split] for pair in each.pairs]

    def held_out_for(self, split: str, direction: Languages) -> list[HeldOut]:
        """Those that are written its way, or else those that are written the other way, turned."""
        own = [each for each in self.held_out[split] if each.languages == direction]
        return own or [
            each._replace(languages=direction, pairs=[(target, source) for source, target in each.pairs])
            for each in self.held_out[split]
            if each.languages == reverse(direction)
        ]

    def approved_pairs(self, direction: Languages) -> Iterator[TextPair]:
        """Yields the pairs of `train` as they were written, also those that are split off or too long to train on.

        Those that the user named as `valid` or `test` stay out.
        """
        named = [each for sets in self.held_out.values() for each in sets if each.origin == "given"]
        given = {pair[:: 1 if each.languages == direction else -1] for each in named for pair in each.pairs}
        leaks = set(self._keys(named).tolist()) if self.data.drop_leaks else set()
        for index in self.counts(direction):
            step = 1 if self._written[index] == direction else -1
            readings = read_entry(self.data.train[index], self.data, self._normalize)
            pairs = (pair for reading in readings for pair in reading.pairs)
            for pair in without_outdated(pairs, side=0 if step == 1 else 1):
                is_named = pair[:2][::step] in given or self._pair_key(pair[:2], self._written[index]) in leaks
                if pair.source and pair.target and not pair.is_ragged and not is_named:
                    yield pair.as_written if step == 1 else (pair.as_written[1], pair.as_written[0])

    def held_out_test(self, direction: Languages, with_given: bool) -> Callable[[TextPair], bool]:
        """Returns a function that tells whether a pair's sentence is in the validation or the test set."""
        sets = [each for split in HELD_OUT_SPLITS for each in self._really_held_out(split)]
        keys = set(self._keys([each for each in sets if with_given or each.origin != "given"]).tolist())
        return lambda pair: self._pair_key((tidy(pair[0]), tidy(pair[1])), direction) in keys

    def _really_held_out(self, split: str) -> list[HeldOut]:
        return [each for each in self.held_out[split] if each.origin != "the training pairs"]

    def _spooled(self, wanted: np.ndarray) -> Iterator[tuple[int, TextPair]]:
        self._spool.seek(0)
        for entry, line in zip(self._entries[wanted], compress(self._spool, wanted), strict=True):
            source, _, target = line[:-1].partition("\t")
            yield entry, (source, target)

    def _key(self, text: str) -> int:
        """A seeded hash. Its order is the random order in which sentences are split off."""
        digest = hashlib.blake2b(f"{self.data.seed} {text.casefold()}".encode(), digest_size=8).digest()
        return int.from_bytes(digest)

    def _pair_key(self, pair: TextPair, languages: Languages) -> int:
        return self._key(pair[languages != self._split_by(languages)])

    def _keys(self, held_out: Sequence[HeldOut]) -> np.ndarray:
        return np.array([self._pair_key(pair, each.languages) for each in held_out for pair in each.pairs], np.uint64)

    def _read(self, split: str, entry: CorpusEntry) -> Iterator[tuple[str, Pair]]:
        source_lang, target_lang = self.data.languages_of(entry)
        for reading in read_entry(entry, self.data, self._normalize):
            self._files += split == "train"
            log.info(f"{split}: {reading.name}: {reading.layout}")
            is_shown = split != "train" and not reading.assumed_columns
            units = reading.units if split == "train" else reading.pairs
            for pair in progress_bar(f"Reading {split}", iterable=units, unit=" pairs", unit_scale=True):
                if not is_shown and pair.source and pair.target and not pair.left_out:
                    log.info(f"  {source_lang}: {pair.source:.200}\n  {target_lang}: {pair.target:.200}")
                    if columns := reading.assumed_columns:
                        log.info(f"  The wrong way round? Then give {{path: ..., columns: {list(columns[::-1])}}}.")
                    is_shown = True
                yield reading.name, pair

    def _read_held_out(self, split: str) -> list[HeldOut]:
        given = [
            HeldOut(name_of(entry), self.directions.of(entry), pairs, "given")
            for entry in getattr(self.data, split) or ()
            for pairs in [[pair.checked(name)[:2] for name, pair in self._read(split, entry)]]
        ]
        for languages in dict.fromkeys(each.languages for each in given):
            if not any(all(pair) for each in given if each.languages == languages for pair in each.pairs):
                raise UserError(
                    f"`data.{split}` is empty: it has no {in_words(languages)} pair with text on both sides."
                )
        return [each for each in given if each.pairs]

    def _read_monolingual(self, direction: Languages) -> list[str]:
        held_out = {
            side.casefold() for split in HELD_OUT_SPLITS for pair in self.held_out_pairs(split) for side in pair
        }
        most = min(MOST_MONOLINGUAL, MONOLINGUAL_PER_PAIR * sum(self.counts(direction).values()))
        names = monolingual_files(self.data, direction[1])
        return read_monolingual(names, direction, self.data, self._normalize, held_out, self._key, most)

    def _spool_training_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's key and its entry."""
        keys, counts, has_text = array("Q"), [0] * len(self._written), [False] * 2
        held_out = (pair for split in HELD_OUT_SPLITS for pair in self.held_out_pairs(split))
        cleaner = Cleaner(self.data, held_out, has_directions=len(self.directions.offered) > 1)
        for index, (entry, languages) in enumerate(zip(self.data.train, self._written, strict=True)):
            keyed_side = languages != self._split_by(languages)
            for name, pair in self._read("train", entry):
                if not all(has_text):
                    has_text = [has_text[0] or bool(pair.source), has_text[1] or bool(pair.target)]
                if reason := cleaner.drop_reason(pair):
                    self._note_drop(reason, name, pair.line)
                    continue
                line = f"{pair.source}\t{pair.target}\n"
                self._spool.write(line)
                keys.append(self._key(pair[:2][keyed_side]))
                counts[index] += 1
                self.words += sentence_length(line)
                self.characters.update(line)
        for languages in self._written:
            if not any(compress(counts, (each == languages for each in self._written))):
                own = f" from {in_words(languages)}" * (len(set(self._written)) > 1)
                raise UserError(f"`data.train` has no usable pair{own}: {self._why_none(has_text)}.")
        return np.frombuffer(keys, np.uint64), np.repeat(np.arange(len(counts), dtype=np.uint16), counts)

    def _note_drop(self, reason: str, name: str, line: int) -> None:
        self.dropped[reason] += 1
        if len(self.dropped_lines[reason]) < _EXAMPLE_LINES:
            has_several = self._files > 1 or len(self.data.train) > 1
            self.dropped_lines[reason].append(f"{name}:{line}" if has_several else str(line))

    def _why_none(self, has_text: list[bool]) -> str:
        if not any(has_text) or not self.dropped:
            return "it is empty, or none of it is translated"
        if not all(has_text):
            side, language = ("target", self._written[0][1]) if has_text[0] else ("source", self._written[0][0])
            return f"its {side} side ({language}) is empty in every row. Check the file, or its `columns`"
        keys = [DROP_KEYS[reason] for reason in self.dropped if reason in DROP_KEYS]
        return f"all were dropped ({self._drops()})" + f". See {' and '.join(keys)}" * bool(keys)

    def _split_off(self, keys: np.ndarray, languages: Languages, parent_sets: ParentSets) -> None:
        """Moves whole source sentences, with all their translations, to the splits that were not given."""
        missing = [split for split in HELD_OUT_SPLITS if not self.held_out_for(split, languages)]
        if not missing:
            return
        entries = [index for index, each in enumerate(self._written) if self._split_by(each) == languages]
        is_own = np.isin(self._entries, entries)
        if is_own.sum() < self.data.min_pairs_to_split:
            for split in missing:
                inherited = list(self._unseen_of_parent(split, is_own, languages, parent_sets))
                # Validation also watches how well the new pairs are learnt. The test score is of unseen ones alone.
                if split == "valid" or not inherited:
                    self._hold_out(split, is_own, "the training pairs")
                self.held_out[split] += inherited
            return
        given = self._keys([each for sets in self.held_out.values() for each in sets if each.origin == "given"])
        distinct = np.sort(keys[is_own])
        distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])]
        count = min(MAX_HELD_OUT_SENTENCES, max(1, len(distinct) // 20))
        candidates = np.setdiff1d(distinct[: 2 * count + len(given)], given)
        if len(candidates) < count * len(missing) or len(distinct) <= count * len(missing):
            raise UserError(
                f"`data.train` has too few source sentences of its own to split off {' and '.join(missing)} for "
                f"{in_words(languages)}. Add pairs, or give {' and '.join(f'`data.{split}`' for split in missing)}."
            )
        for index, split in enumerate(missing):
            chosen = is_own & np.isin(keys, candidates[index * count : (index + 1) * count])
            self._hold_out(split, chosen, "split off")
            self._in_training &= ~chosen

    def _unseen_of_parent(
        self, split: str, is_own: np.ndarray, languages: Languages, parent_sets: ParentSets
    ) -> Iterator[HeldOut]:
        """Yields the parent's validation or test set, without the sentences that this run trains on."""
        seen = {text.casefold() for _, pair in self._spooled(is_own) for text in pair}
        for direction in self.directions.offered:
            pairs = [pair for pair in parent_sets.get(direction, {}).get(split, ()) if pair[0].casefold() not in seen]
            if pairs and self._split_by(direction) == languages:
                yield HeldOut("the parent's", direction, pairs, "the parent's")

    def _hold_out(self, split: str, chosen: np.ndarray, origin: Literal["split off", "the training pairs"]) -> None:
        by_entry = defaultdict(list)
        for entry, pair in self._spooled(chosen):
            by_entry[entry].append(pair)
        self.held_out[split] += (
            HeldOut(name_of(self.data.train[entry]), self._written[entry], pairs, origin)
            for entry, pairs in by_entry.items()
        )

    def _drops(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())

    def _log_counts(self) -> None:
        sizes = [f"{self._in_training.sum():,} train"]
        for split, sets in self.held_out.items():
            origins = sorted({each.origin for each in sets} - {"given"})
            sizes.append(f"{len(self.held_out_pairs(split)):,} {split}" + f" ({', '.join(origins)})" * bool(origins))
        log.info(f"Pairs: {', '.join(sizes)}" + (f". Dropped from training: {self._drops()}" if self.dropped else ""))
        for split, count in self.overlap.items():
            if count:
                log.warning(
                    f"{count:,} of the {len(self.held_out_pairs(split)):,} {split} sentences also occur in training. "
                    f"`{DROP_KEYS['leak']}: true` drops those pairs."
                )
        if stand_ins := [split for split in HELD_OUT_SPLITS if not self._really_held_out(split)]:
            log.warning(
                f"with under {self.data.min_pairs_to_split:,} pairs (`data.min_pairs_to_split`), all are trained on. "
                f"So the {' and '.join(stand_ins)} scores show only how well these were learnt."
            )
