"""An export's graphs, and one batch's way through them."""

from pathlib import Path

import numpy as np
import onnxruntime

from nmt.backends.onnx import graphs
from nmt.errors import UserError
from nmt.symbols import START

_SILENT = 4
_PADDING = -1e20  # the output layer is padded with pieces whose log-probability is lower
_LOGITS_IN_CACHE, _FEWEST_ROWS = 400_000, 32


class Network:
    def __init__(self, folder: Path, precision: graphs.Precision, vocabulary: int) -> None:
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

        self.encoder, self.decoder = load("encoder"), load("decoder")
        self.has_output_graph = graphs.FEATURES in [each.name for each in self.decoder.get_outputs()]
        if self.has_output_graph:
            self._output = load("output")
        self.inputs = [each.name for each in self.decoder.get_inputs()]
        self.vocabulary = vocabulary

    def start(self, source: np.ndarray) -> "State":
        names = [each.name for each in self.encoder.get_outputs()]
        arrays = dict(zip(names, self.encoder.run(names, {graphs.SOURCE: source}), strict=True))
        return State(self, {name: each for name, each in arrays.items() if name in self.inputs}, len(source))

    def fits(self, source_vocabulary: int) -> bool:
        """Tries whether the graphs read the source's last piece, and write as many as the target has."""
        try:
            state = self.start(np.array([[source_vocabulary - 1]]))
            if not self.has_output_graph:
                return state.log_probs(np.array([[START]])).shape[2] == self.vocabulary
            (log_probs,) = self._read(state.step(np.array([[START]])), 1, graphs.LOG_PROBS)
        except Exception:  # its errors have no common base
            return False
        return int((log_probs > _PADDING).sum()) == self.vocabulary

    def log_probs(self, features: np.ndarray) -> np.ndarray:
        """features [B, K, D] give [B, K, V]."""
        return self._read(features, 1, graphs.LOG_PROBS)[0][:, :, : self.vocabulary]

    def best(self, features: np.ndarray, count: int) -> list[np.ndarray]:
        """Log-probabilities and ids [B, K, 1 + count]: of the end symbol, then of the likeliest of all."""
        return self._read(features, count, graphs.BEST_LOG_PROBS, graphs.BEST_TOKENS)

    def _read(self, features: np.ndarray, count: int, *outputs: str) -> list[np.ndarray]:
        rows, given = features.reshape(-1, features.shape[2]), {graphs.COUNT: np.array(count, np.int64)}
        size = max(_FEWEST_ROWS, _LOGITS_IN_CACHE // self.vocabulary)
        chunks = [
            self._output.run(outputs, given | {graphs.FEATURES: rows[start : start + size]})
            for start in range(0, len(rows), size)
        ]
        return [np.concatenate(parts).reshape(*features.shape[:2], -1) for parts in zip(*chunks, strict=True)]


class State:
    def __init__(self, network: Network, arrays: dict[str, np.ndarray], sentences: int) -> None:
        self.network, self._arrays, self._sentences, self._position = network, arrays, sentences, 0
        self._moving = [name for name in arrays if name.startswith(graphs.STATE)]

    def step(self, tokens: np.ndarray, output: str = graphs.FEATURES) -> np.ndarray:
        """Moves on by one piece [B, K]."""
        given = {graphs.TOKENS: tokens, graphs.POSITION: self._position, graphs.COUNT: 1}
        arrays = self._arrays | {name: np.asarray(each, np.int64, order="C") for name, each in given.items()}
        found, *moved = self.network.decoder.run(
            [output, *(graphs.NEXT + name for name in self._moving)],
            {name: arrays[name] for name in self.network.inputs},
        )
        self._arrays.update(zip(self._moving, moved, strict=True))
        self._position += 1
        return found

    def log_probs(self, tokens: np.ndarray) -> np.ndarray:
        """Moves on, and gives [B, K, V]."""
        if self.network.has_output_graph:
            return self.network.log_probs(self.step(tokens))
        return self.step(tokens, graphs.LOG_PROBS)

    def reorder(self, parents: np.ndarray) -> None:
        for name in self._moving if len(parents) else ():
            rows = self._arrays[name]
            self._arrays[name] = rows[np.arange(len(rows))[:, None], parents.repeat(len(rows) // len(parents), 0)]

    def keep(self, sentences: np.ndarray) -> None:
        for name, rows in self._arrays.items():
            heads = len(rows) // self._sentences
            self._arrays[name] = rows[(sentences[:, None] * heads + np.arange(heads)).ravel()]
        self._sentences = len(sentences)
