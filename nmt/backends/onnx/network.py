"""Runs an export's graphs, and holds the decoder's state for one batch."""

from pathlib import Path

import numpy as np
import onnxruntime

from nmt.backends.onnx import graphs
from nmt.errors import UserError
from nmt.symbols import START

_SILENT = 4  # ONNX Runtime's log level for fatal errors only
_PADDING = -1e20  # the output layer is padded with tokens whose log-probability is lower
_LOGITS_IN_CACHE, _FEWEST_ROWS = 300_000, 24


class Network:
    """Holds the encoder, the decoder and the output layer of one export, in one precision."""

    def __init__(self, folder: Path, precision: str, vocabulary: int) -> None:
        onnxruntime.disable_telemetry_events()  # for a program that started it before importing nmt
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _SILENT
        options.enable_mem_pattern = False  # it would plan anew for every shape

        def load(part: str) -> onnxruntime.InferenceSession:
            try:
                file = folder / graphs.file_of(part, precision)
                return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
            except Exception as error:  # its errors have no common base
                raise UserError(f"ONNX Runtime cannot load {folder}: {error!s:.300}") from None

        self.encoder, self.decoder, self._output = map(load, graphs.PARTS)
        self.inputs = [each.name for each in self.decoder.get_inputs()]
        self.vocabulary = vocabulary

    def start(self, source: np.ndarray) -> "State":
        """Encodes a batch of sources [B, S], and returns the decoder's first state."""
        names = [each.name for each in self.encoder.get_outputs()]
        arrays = dict(zip(names, self.encoder.run(names, {graphs.SOURCE: source}), strict=True))
        return State(self, {name: each for name, each in arrays.items() if name in self.inputs}, len(source))

    def fits(self, source_vocabulary: int) -> bool:
        """Returns whether the graphs read and write vocabularies of these sizes, by trying the last token."""
        try:
            state = self.start(np.array([[source_vocabulary - 1]]))
            (log_probs,) = self._run_output_layer(state.step(np.array([[START]])), 1, graphs.LOG_PROBS)
        except Exception:  # its errors have no common base
            return False
        return int((log_probs > _PADDING).sum()) == self.vocabulary

    def log_probs(self, features: np.ndarray) -> np.ndarray:
        """Turns features [B, K, D] into log-probabilities [B, K, V]."""
        return self._run_output_layer(features, 1, graphs.LOG_PROBS)[0][:, :, : self.vocabulary]

    def best(self, features: np.ndarray, count: int, wanted: np.ndarray | None = None) -> list[np.ndarray]:
        """Returns log-probabilities and ids [B, K, 1 + count]: of the end symbol, then of the likeliest tokens.

        If some tokens [B, K, W] are `wanted`, their log-probabilities are a third result.
        """
        return self._run_output_layer(features, count, graphs.BEST_LOG_PROBS, graphs.BEST_TOKENS, wanted=wanted)

    def _run_output_layer(
        self, features: np.ndarray, count: int, *outputs: str, wanted: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Runs the output layer on a few rows at a time, so that their logits stay in the cache."""
        rows, given = features.reshape(-1, features.shape[2]), {graphs.COUNT: np.array(count, np.int64)}
        size, chunks = max(_FEWEST_ROWS, _LOGITS_IN_CACHE // self.vocabulary), []
        names = outputs if wanted is None else (*outputs, graphs.LOG_PROBS)
        for start in range(0, len(rows), size):
            results = self._output.run(names, given | {graphs.FEATURES: rows[start : start + size]})
            if wanted is not None:
                results[-1] = np.take_along_axis(results[-1], wanted.reshape(len(rows), -1)[start : start + size], 1)
            chunks.append(results)
        return [np.concatenate(parts).reshape(*features.shape[:2], -1) for parts in zip(*chunks, strict=True)]


class State:
    """Holds a batch's encoded sources, and the decoder's state for each hypothesis."""

    def __init__(self, network: Network, arrays: dict[str, np.ndarray], sentences: int) -> None:
        self.network, self._arrays, self._sentences, self._position = network, arrays, sentences, 0
        self._state_names = [name for name in arrays if name.startswith(graphs.STATE)]
        self._changing = [name for name in arrays if not name.startswith(graphs.MEMORY)]

    def copy(self) -> "State":
        """Returns a copy of a first state. It shares the arrays, which no step writes into."""
        return State(self.network, dict(self._arrays), self._sentences)

    def step(self, tokens: np.ndarray, output: str = graphs.FEATURES) -> np.ndarray:
        """Feeds the decoder one token [B, K] for each hypothesis, and returns the graph's output of that name."""
        given = {graphs.TOKENS: tokens, graphs.POSITION: self._position}
        arrays = self._arrays | {name: np.asarray(each, np.int64, order="C") for name, each in given.items()}
        result, *next_states = self.network.decoder.run(
            [output, *(graphs.NEXT + name for name in self._changing)],
            {name: arrays[name] for name in self.network.inputs},
        )
        self._arrays.update(zip(self._changing, next_states, strict=True))
        self._position += 1
        return result

    def reorder(self, parents: np.ndarray) -> None:
        """Gives each hypothesis the state of its parent, whose beam `parents` [B, K] names."""
        if not len(parents):
            return
        for name in self._state_names:
            rows = self._arrays[name]
            self._arrays[name] = rows[np.arange(len(rows))[:, None], parents.repeat(len(rows) // len(parents), 0)]

    def keep(self, sentences: np.ndarray) -> None:
        """Drops all but these sentences from the batch."""
        for name, rows in self._arrays.items():
            heads = len(rows) // self._sentences
            self._arrays[name] = rows[(sentences[:, None] * heads + np.arange(heads)).ravel()]
        self._sentences = len(sentences)
