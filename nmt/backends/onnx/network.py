"""An export's two graphs, and one batch's way through them."""

from pathlib import Path

import numpy as np
import onnxruntime

from nmt.backends.onnx import graphs
from nmt.errors import UserError

_SILENT = 4


class Network:
    def __init__(self, folder: Path, precision: graphs.Precision, vocabulary: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _SILENT
        options.enable_mem_pattern = False  # it would plan anew for every shape
        try:
            self.encoder, self.decoder = (
                onnxruntime.InferenceSession(folder / name, options, ["CPUExecutionProvider"])
                for name in (graphs.file_of("encoder", precision), graphs.file_of("decoder", precision))
            )
        except Exception as error:  # its errors have no common base
            raise UserError(f"ONNX Runtime cannot load {folder}: {error!s:.300}") from None
        self.inputs = [each.name for each in self.decoder.get_inputs()]
        self.vocabulary = vocabulary

    def start(self, source: np.ndarray) -> "State":
        names = [each.name for each in self.encoder.get_outputs()]
        arrays = dict(zip(names, self.encoder.run(names, {graphs.SOURCE: source}), strict=True))
        return State(self, {name: each for name, each in arrays.items() if name in self.inputs}, len(source))


class State:
    def __init__(self, network: Network, arrays: dict[str, np.ndarray], sentences: int) -> None:
        self.network, self._arrays, self._sentences, self._position = network, arrays, sentences, 0
        self._moving = [name for name in arrays if name.startswith(graphs.STATE)]

    def step(self, pieces: np.ndarray, *outputs: str, count: int = 1) -> list[np.ndarray]:
        """Moves on by one piece [B, K], and returns the outputs of these names."""
        given = {graphs.PIECES: pieces, graphs.POSITION: self._position, graphs.COUNT: count}
        arrays = self._arrays | {name: np.asarray(each, np.int64, order="C") for name, each in given.items()}
        found = self.network.decoder.run(
            [*outputs, *(graphs.NEXT + name for name in self._moving)],
            {name: arrays[name] for name in self.network.inputs},
        )
        self._arrays.update(zip(self._moving, found[len(outputs) :], strict=True))
        self._position += 1
        return found[: len(outputs)]

    def reorder(self, parents: np.ndarray) -> None:
        for name in self._moving if len(parents) else ():
            rows = self._arrays[name]
            self._arrays[name] = rows[np.arange(len(rows))[:, None], parents.repeat(len(rows) // len(parents), 0)]

    def keep(self, sentences: np.ndarray) -> None:
        for name, rows in self._arrays.items():
            heads = len(rows) // self._sentences
            self._arrays[name] = rows[(sentences[:, None] * heads + np.arange(heads)).ravel()]
        self._sentences = len(sentences)
