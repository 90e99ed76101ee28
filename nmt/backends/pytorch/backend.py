"""Runs one PyTorch model, or several as an ensemble."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from nmt.backends.padding import joined, pad
from nmt.backends.protocol import RECENT_SOURCES, Ids, Result, WholeSearch
from nmt.backends.pytorch.batch import make_batch
from nmt.backends.pytorch.runtime import Runtime
from nmt.backends.pytorch.weights import load_model
from nmt.fast.cpu.engine import MOST_BEAMS
from nmt.fast.plan import Plan, accelerate, make_plan
from nmt.folder.model import ModelFolder
from nmt.kernels.network import Stepping
from nmt.model.registry import is_plug_in
from nmt.model.seq2seq import Seq2Seq
from nmt.search.beam import BeamSearch


class TorchBackend:
    """Implements `Backend` with PyTorch.

    Its fast paths keep copies of the weights, rearranged for speed. They do not follow later changes, so make a new
    back end after training has changed the weights.
    """

    def __init__(self, models: Sequence[Seq2Seq], runtime: Runtime) -> None:
        self.runtime = runtime
        plans = [make_plan(model, runtime.device, runtime.precision, training=False) for model in models]
        self.models = [accelerate(model, plan).eval() for model, plan in zip(models, plans, strict=True)]
        self.plan: Plan = plans[0]  # An ensemble picks its tokens as its first model would.
        self._engine = self.plan.engine if len(models) == 1 else None
        self._recently_encoded = lru_cache(RECENT_SOURCES)(partial(_encoded, self.models, runtime))

    @classmethod
    def load(cls, folders: Sequence[ModelFolder], device: str, precision: str) -> "TorchBackend":
        """Loads the folders' models onto the device that is named, in the precision that is named."""
        configs = [folder.config() for folder in folders]
        # A plug-in's attention may round its last bit differently with more padding, and int8 magnifies that.
        has_plug_in = any(config.model.type == "rnn" and is_plug_in(config.model.attention.score) for config in configs)
        runtime = Runtime.for_decoding(device, precision, int8_suits=not has_plug_in)
        models = [load_model(*pair).to(runtime.device) for pair in zip(folders, configs, strict=True)]
        return cls(models, runtime)

    def whole_search(self, beam: BeamSearch) -> WholeSearch | None:
        """Returns the engine's search, if there is an engine and the beam is not too wide for it."""
        return self._engine.search if self._engine and beam.beam_size <= MOST_BEAMS else None

    def start(self, sources: Sequence[Ids]) -> "_Decoding":
        """Encodes the sources for a search."""
        if self._engine:
            return _Decoding(self, [self._engine.start(sources)])
        return self._started(_encoded(self.models, self.runtime, sources))

    def start_again(self, source: Ids) -> "_Decoding":
        """Starts a search for one source. Without an engine, it is encoded only if it has not been lately."""
        return self.start([source]) if self._engine else self._started(self._recently_encoded((tuple(source),)))

    def _started(self, encoded: Sequence[tuple[Tensor, ...]]) -> "_Decoding":
        return _Decoding(self, [_Stepping(self, *each) for each in zip(self.models, encoded, strict=True)])

    def log_probs(
        self, sources: Sequence[Ids], targets: Sequence[Ids], floors: Sequence[float] = ()
    ) -> list[np.ndarray]:
        """Returns the log-probability of each token of each target, given its source."""
        if self._engine:
            return self._engine.log_probs(sources, targets, floors)
        batch, by_model = make_batch(joined(sources), joined(targets)).to(self.runtime.device), []
        with self.inferring():
            for model in self.models:
                features = model(batch.source, batch.previous).features.flatten(0, 1)[batch.real]
                by_model.append(self.label_log_probs(model, features, batch.labels))
        by_token = _mean_probability(by_model).cpu().double()
        return [part.numpy() for part in by_token.split(list(map(len, targets)))]

    def label_log_probs(self, model: Seq2Seq, features: Tensor, labels: Tensor) -> Tensor:
        """Returns each row's log-probability [N] of its label. A few rows at a time take little memory."""
        chunks = zip(*(each.split(self.plan.logit_rows) for each in (features, labels[:, None])), strict=True)
        return torch.cat([model.log_probs(rows).gather(1, own)[:, 0] for rows, own in chunks])

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """Returns the first model's attention weights [H, T, S] for each pair."""
        batch = make_batch(joined(sources), joined(targets)).to(self.runtime.device)
        with self.inferring():
            weights = self.models[0](batch.source, batch.previous).weights.float().cpu().numpy()
        return [pair[:, : len(t), : len(s)] for pair, s, t in zip(weights, sources, targets, strict=True)]

    def fewest_batches(self) -> int:
        """Returns the engine's threads, each of which takes batches of its own. PyTorch spreads even one batch."""
        return torch.get_num_threads() if self._engine else 1

    def map(self, run: Callable[[list[int]], Result], batches: Sequence[list[int]]) -> Iterable[Result]:
        """Runs the batches, and returns their results in order."""
        return self.plan.map_batches(run, batches)

    @contextmanager
    def inferring(self) -> Iterator[None]:
        """Turns gradients off, and autocast on where the precision needs it."""
        with torch.no_grad(), self.runtime.autocast():
            yield

    def tensor(self, array: np.ndarray) -> Tensor:
        """Returns the array as a tensor on the models' device."""
        return torch.from_numpy(array).to(self.runtime.device)


def _encoded(models: Sequence[Seq2Seq], runtime: Runtime, sources: Sequence[Ids]) -> list[tuple[Tensor, ...]]:
    """Runs each model's encoder."""
    source = torch.from_numpy(pad(*joined(sources))).to(runtime.device)
    with torch.no_grad(), runtime.autocast():
        return [model.encode(source) for model in models]


class _Stepping:
    """Holds a batch's state in one PyTorch model, as the engine's `Stepping` does in C++."""

    def __init__(self, backend: TorchBackend, model: Seq2Seq, encoded: tuple[Tensor, ...]) -> None:
        self.backend, self.model = backend, model
        with backend.inferring():
            self.state = model.decoder.start(encoded)

    def step(self, tokens: np.ndarray) -> Tensor:
        with self.backend.inferring():
            features, self.state = self.model.step(self.backend.tensor(tokens), self.state)
        return features

    def reorder(self, parents: np.ndarray) -> None:
        self.state = self.state.reorder(self.backend.tensor(parents))

    def keep(self, sentences: np.ndarray) -> None:
        self.state = self.state.keep(self.backend.tensor(sentences))


class _Decoding:
    """Implements the `Decoding` of `search/candidates.py`, which says what its methods do.

    The batch's decoder states are kept here, so that several threads can share the models.
    """

    def __init__(self, backend: TorchBackend, members: Sequence[_Stepping | Stepping]) -> None:
        self.backend, self.models, self.members, self._features = backend, backend.models, members, list[Tensor]()

    def step(self, tokens: np.ndarray) -> None:
        self._features = [member.step(tokens) for member in self.members]

    def features(self) -> np.ndarray:
        return self._features[0].float().cpu().numpy()

    def candidates(self, count: int, wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        with self.backend.inferring():
            features = [each.flatten(0, 1) for each in self._features]
            if wanted is None:
                found = self._best(features, count)
            else:
                found = self._best_and_wanted(features, count, self.backend.tensor(wanted).flatten(0, 1))
            log_probs, tokens = (each.cpu().numpy().reshape(*self._features[0].shape[:2], -1) for each in found)
        return log_probs, tokens

    def read(self, tokens: np.ndarray) -> np.ndarray:
        with self.backend.inferring():
            ids, by_model = self.backend.tensor(tokens), []
            for model, member in zip(self.models, self.members, strict=True):
                features = [member.step(last[:, None]) for last in tokens.T[:-1].copy()]
                rows = torch.cat(features, 1).flatten(0, 1)
                by_model.append(self.backend.label_log_probs(model, rows, ids[:, 1:].flatten()))
            return _mean_probability(by_model).view(len(tokens), -1).sum(1).cpu().numpy()

    def _best(self, features: Sequence[Tensor], count: int) -> Iterable[Tensor]:
        """Returns the log-probabilities and ids of the best next tokens, from each model's features [N, D]."""
        plan = self.backend.plan
        from_features = plan.best_tokens_from_features if len(self.models) == 1 else None
        if from_features and (best := from_features(self.models[0], features[0], count)):
            return best
        chunks = zip(*(rows.split(plan.logit_rows) for rows in features), strict=True)
        return map(torch.cat, zip(*(plan.best_tokens(self._logits(chunk), count) for chunk in chunks), strict=True))

    def _best_and_wanted(self, features: Sequence[Tensor], count: int, wanted: Tensor) -> Iterable[Tensor]:
        """Returns what `_best` does, followed in each row by the `wanted` tokens [N, W]."""
        plan, results = self.backend.plan, []
        for tokens, *chunk in zip(*(rows.split(plan.logit_rows) for rows in (wanted, *features)), strict=True):
            logits = self._logits(chunk)
            log_probs, best = plan.best_tokens(logits, count)
            # A row's logits and log-probabilities differ by one constant, which its likeliest token tells.
            constant = log_probs[:, 1:2] - logits.gather(1, best[:, 1:2])
            results.append(
                (torch.cat([log_probs, logits.gather(1, tokens) + constant], 1), torch.cat([best, tokens], 1))
            )
        return results[0] if len(results) == 1 else map(torch.cat, zip(*results, strict=True))

    def _logits(self, features: Sequence[Tensor]) -> Tensor:
        if len(self.models) == 1:
            return self.models[0].logits(features[0])
        return _mean_probability([model.log_probs(rows) for model, rows in zip(self.models, features, strict=True)])

    def reorder(self, parents: np.ndarray) -> None:
        for member in self.members:
            member.reorder(parents)

    def keep(self, sentences: np.ndarray) -> None:
        for member in self.members:
            member.keep(sentences)


def _mean_probability(log_probs: Sequence[Tensor]) -> Tensor:
    """Returns the logarithm of the models' mean probability."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(list(log_probs)).logsumexp(0) - math.log(len(log_probs))
