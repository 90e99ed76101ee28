"""Runs one PyTorch model, or several as an ensemble."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from nmt.backends.padding import joined, pad
from nmt.backends.protocol import Ids, Result
from nmt.backends.pytorch.batch import make_batch
from nmt.backends.pytorch.runtime import Runtime
from nmt.backends.pytorch.weights import load_model
from nmt.fast import int8
from nmt.fast.best_tokens import best_tokens, best_without_logits
from nmt.fast.products import Product, rows_at_a_time, using
from nmt.fast.reused import PackedProducts
from nmt.fast.swap import accelerate
from nmt.fast.threads import two_at_a_time
from nmt.folder.model import ModelFolder
from nmt.model.seq2seq import Seq2Seq


class TorchBackend:
    """It keeps packed copies of the weights, so once training has changed those, make a new one."""

    def __init__(self, models: Sequence[Seq2Seq], runtime: Runtime) -> None:
        self.models, self.runtime = [accelerate(model) for model in models], runtime
        self.product: Product = int8.Int8Products() if runtime.precision == "int8" else PackedProducts()

    @classmethod
    def load(cls, folders: Sequence[ModelFolder], device: str, precision: str) -> "TorchBackend":
        configs = [folder.config() for folder in folders]
        runtime = Runtime.for_decoding(device, precision, all(int8.is_default_for(each.model) for each in configs))
        models = [load_model(*each).to(runtime.device) for each in zip(folders, configs, strict=True)]
        return cls(models, runtime)

    def start(self, sources: Sequence[Ids]) -> "_Decoding":
        return _Decoding(self, self.tensor(pad(*joined(sources))))

    def log_probs(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        batch, by_model = make_batch(joined(sources), joined(targets)).to(self.runtime.device), []
        with self.inferring():
            for model in self.models:
                features = model(batch.source, batch.previous).features.flatten(0, 1)[batch.real]
                by_model.append(model.log_probs(features).gather(1, batch.labels[:, None])[:, 0])
        by_token = _mean_probability(by_model).cpu().double()
        return [part.numpy() for part in by_token.split(list(map(len, targets)))]

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        batch = make_batch(joined(sources), joined(targets)).to(self.runtime.device)
        with self.inferring():
            weights = self.models[0](batch.source, batch.previous).weights.float().cpu().numpy()
        return [each[:, : len(t), : len(s)] for each, s, t in zip(weights, sources, targets, strict=True)]

    def fewest_batches(self) -> int:
        return 1

    def map(self, run: Callable[[list[int]], Result], batches: Sequence[list[int]]) -> Iterable[Result]:
        return two_at_a_time(run, batches) if self.runtime.device.type == "cpu" else map(run, batches)

    @contextmanager
    def inferring(self) -> Iterator[None]:
        with torch.no_grad(), self.runtime.autocast(), using(self.product):
            yield

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.runtime.device)


class _Decoding:
    """One batch in a search. The states live here, so the models themselves hold none."""

    def __init__(self, backend: TorchBackend, source: Tensor) -> None:
        self.backend, self.models = backend, backend.models
        with backend.inferring():
            self.states = [model.start(source) for model in self.models]

    def step(self, tokens: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        with self.backend.inferring():
            last, features = self.backend.tensor(tokens), []
            for index, model in enumerate(self.models):
                own, self.states[index] = model.step(last, self.states[index])
                features.append(own.flatten(0, 1))
            log_probs, following = (each.cpu().numpy() for each in self._best(features, count))
        return log_probs.reshape(*tokens.shape, -1), following.reshape(*tokens.shape, -1)

    def _best(self, features: Sequence[Tensor], count: int) -> Iterable[Tensor]:
        first, *others = self.models
        if not others and (best := best_without_logits(self.backend.product, first, features[0], count)):
            return best
        chunks = zip(*(each.split(rows_at_a_time(first.output_weight)) for each in features), strict=True)
        return map(torch.cat, zip(*(best_tokens(self._logits(chunk), count) for chunk in chunks), strict=True))

    def _logits(self, features: Sequence[Tensor]) -> Tensor:
        if len(self.models) == 1:
            return self.models[0].logits(features[0])
        return _mean_probability([model.log_probs(own) for model, own in zip(self.models, features, strict=True)])

    def reorder(self, parents: np.ndarray) -> None:
        self.states = [state.reorder(self.backend.tensor(parents)) for state in self.states]

    def keep(self, sentences: np.ndarray) -> None:
        self.states = [state.keep(self.backend.tensor(sentences)) for state in self.states]


def _mean_probability(log_probs: Sequence[Tensor]) -> Tensor:
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(list(log_probs)).logsumexp(0) - math.log(len(log_probs))
