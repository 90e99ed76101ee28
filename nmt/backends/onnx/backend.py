"""Runs one ONNX export, or several as an ensemble."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial

import numpy as np

from nmt.backends.onnx import graphs
from nmt.backends.onnx.network import Network, State
from nmt.backends.padding import joined, pad
from nmt.backends.protocol import RECENT_SOURCES, Ids, Result
from nmt.errors import UserError
from nmt.folder.model import ModelFolder
from nmt.search.beam import BeamSearch
from nmt.symbols import END, START

_MOST_THREADS = 4  # the search between the steps is Python, and runs on one core at a time
_TRANSFORMER_BATCH = 64  # with more sentences, the keys and values no longer fit the processor's cache


class OnnxBackend:
    """Implements the `Backend` protocol with ONNX Runtime, on a CPU."""

    def __init__(self, networks: Sequence[Network], most_sentences: int | None = None) -> None:
        self.networks, self._most_sentences = networks, most_sentences
        self._recently_started = lru_cache(RECENT_SOURCES)(partial(_start, networks))

    @classmethod
    def load(cls, folders: Sequence[ModelFolder], device: str, precision: str) -> "OnnxBackend":
        """Loads the exports, and checks that their graphs are whole and fit the tokenizer."""
        if device.lower() not in ("auto", "cpu"):
            raise UserError(f"an ONNX export runs on a CPU only, not on {device!r}. Leave out --device.")
        configs = [each.config() for each in folders]
        are_rnns = all(each.model.type == "rnn" for each in configs)
        if precision == "auto":
            precision = "int8" if are_rnns else "fp32"
        if precision not in graphs.PRECISIONS:
            raise UserError(f"an ONNX export has no precision {precision!r}. Use auto, fp32 or int8.")
        for folder in folders:
            folder.check_graphs()
        source, target = folders[0].tokenizers(configs[0])
        networks = [Network(folder.path, precision, len(target)) for folder in folders]
        for folder, network in zip(folders, networks, strict=True):
            if not network.fits(len(source)):
                raise folder.misfit(graphs.WEIGHTS)
        return cls(networks, None if are_rnns else _TRANSFORMER_BATCH)

    def whole_search(self, beam: BeamSearch) -> None:
        """Returns None, since an export has only single steps."""

    def start(self, sources: Sequence[Ids]) -> "_Decoding":
        """Encodes a batch of sources for a search."""
        return _Decoding(_start(self.networks, sources))

    def start_again(self, source: Ids) -> "_Decoding":
        """Starts a search for one source, which is encoded only if it has not been lately."""
        return _Decoding([state.copy() for state in self._recently_started((tuple(source),))])

    def log_probs(
        self, sources: Sequence[Ids], targets: Sequence[Ids], floors: Sequence[float] = ()
    ) -> list[np.ndarray]:
        """Returns the log-probability of each target token by teacher forcing, until all are below their floors."""
        states, rows, steps = _start(self.networks, sources), np.arange(len(sources)), list[np.ndarray]()
        for last, expected in _teacher_forcing(targets):
            if floors and steps and (np.sum(steps, 0) < floors).all():
                steps.append(np.zeros(len(rows)))
                continue
            by_model = [state.network.log_probs(state.step(last))[rows, 0, expected] for state in states]
            steps.append(_mean_probability(by_model))
        return [each[: len(target)] for each, target in zip(np.stack(steps, 1).astype(float), targets, strict=True)]

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """Returns the first model's attention weights [H, T, S] for each pair."""
        (state,) = _start(self.networks[:1], sources)
        weights = np.concatenate([state.step(last, graphs.ATTENTION) for last, _ in _teacher_forcing(targets)], 2)
        return [each[:, : len(t), : len(s)] for each, s, t in zip(weights, sources, targets, strict=True)]

    def fewest_batches(self) -> int:
        """Returns the number of batches that keeps every thread busy."""
        return _thread_count()

    def map(self, run: Callable[[list[int]], Result], batches: Sequence[list[int]]) -> Iterable[Result]:
        """Calls `run` on each batch, or on each part of one that is too large, with one thread for each."""
        if size := self._most_sentences:
            batches = [batch[start : start + size] for batch in batches for start in range(0, len(batch), size)]
        if len(batches) < 2 or (threads := min(len(batches), _thread_count())) < 2:
            return map(run, batches)
        pool = ThreadPoolExecutor(threads)
        try:
            return list(pool.map(run, batches))
        finally:
            pool.shutdown(cancel_futures=True)


def _start(networks: Sequence[Network], sources: Sequence[Ids]) -> list[State]:
    source = pad(*joined(sources))
    return [network.start(source) for network in networks]


class _Decoding:
    """Holds the state of each model of the ensemble during one search."""

    def __init__(self, states: Sequence[State]) -> None:
        self.states, self._features = states, list[np.ndarray]()

    def step(self, tokens: np.ndarray) -> None:
        self._features = [state.step(tokens) for state in self.states]

    def features(self) -> np.ndarray:
        return self._features[0]

    def candidates(self, count: int, wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        first, *others = self.states
        asked = min(count + END + 1, first.network.vocabulary)  # any of the special symbols may be among the best
        if not others:
            log_probs, best, *of_wanted = first.network.best(self._features[0], asked, wanted)
        else:
            log_probs, best, *of_wanted = self._best_of_mean(asked, wanted)
        is_special = best <= END
        is_special[:, :, 0] = False  # the end symbol always comes first
        kept = is_special.argsort(kind="stable")[:, :, : asked - END]
        log_probs, best = np.take_along_axis(log_probs, kept, 2), np.take_along_axis(best, kept, 2)
        if wanted is None:
            return log_probs, best
        return np.concatenate([log_probs, *of_wanted], 2), np.concatenate([best, wanted], 2)

    def read(self, tokens: np.ndarray) -> np.ndarray:
        by_model = []
        for state in self.states:
            features = np.concatenate([state.step(last[:, None]) for last in tokens.T[:-1]], 1)
            by_model.append(state.network.best(features, 1, wanted=tokens[:, 1:, None])[2])
        return _mean_probability(by_model).sum((1, 2))

    def _best_of_mean(self, count: int, wanted: np.ndarray | None) -> list[np.ndarray]:
        """Returns what `Network.best` does, for the mean of the ensemble's probabilities."""
        members = zip(self.states, self._features, strict=True)
        log_probs = _mean_probability([state.network.log_probs(features) for state, features in members])
        best = np.argpartition(-log_probs, count - 1)[..., :count]
        best = np.take_along_axis(best, np.take_along_axis(-log_probs, best, 2).argsort(kind="stable"), 2)
        best = np.insert(best, 0, END, axis=2)
        of_wanted = [] if wanted is None else [np.take_along_axis(log_probs, wanted, 2)]
        return [np.take_along_axis(log_probs, best, 2), best, *of_wanted]

    def reorder(self, parents: np.ndarray) -> None:
        for state in self.states:
            state.reorder(parents)

    def keep(self, sentences: np.ndarray) -> None:
        for state in self.states:
            state.keep(sentences)


def _teacher_forcing(targets: Sequence[Ids]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields for each position the token before it [B, 1] and the token that stands there [B]."""
    last = np.full(len(targets), START, dtype=np.int64)
    for expected in pad(*joined(targets)).T:
        yield last[:, None], expected
        last = expected


def _mean_probability(log_probs: Sequence[np.ndarray]) -> np.ndarray:
    """Returns the logarithm of the mean of the probabilities."""
    return log_probs[0] if len(log_probs) == 1 else np.logaddexp.reduce(log_probs) - math.log(len(log_probs))


def _thread_count() -> int:
    given = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(given)) if given.isdecimal() else min(_cores(), _MOST_THREADS)


@cache
def _cores() -> int:
    import loky  # it knows a container's CPU limit, but is too slow to import for a single line

    return loky.cpu_count()
