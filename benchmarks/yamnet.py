"""The peer: YAMNet in LiteRT, on one thread, over windows that do not overlap."""

from pathlib import Path
from typing import Any

import numpy as np
import soxr
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

RATE = 16_000
WINDOW = 15_600


class Yamnet:
    """With `embeddings`, each window gives the 1024 values before the last layer, not scores."""

    def __init__(self, path: Path, *, embeddings: bool = False) -> None:
        self._net = Interpreter(
            str(path), num_threads=1, experimental_preserve_all_tensors=embeddings
        )
        self._net.allocate_tensors()
        self._input = self._net.get_input_details()[0]
        self._output = self._net.get_output_details()[0]
        if embeddings:
            tensors = self._net.get_tensor_details()
            self._output = next(
                t for t in tensors if list(t["shape"]) in ([1, 1024], [1, 1, 1, 1024])
            )

    def window(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """The output for `WINDOW` samples at `RATE`."""
        self._net.set_tensor(self._input["index"], samples.reshape(self._input["shape"]))
        self._net.invoke()
        values = self._net.get_tensor(self._output["index"]).ravel().astype(np.float32)
        scale, zero = self._output["quantization"]
        return (values - zero) * scale if scale else values

    def run(self, pcm: NDArray[Any], rate: int) -> NDArray[np.float32]:
        """A row per window, from int16 or float32 PCM shaped (samples, 1 or 2)."""
        samples = pcm * np.float32(1 / 32768) if pcm.dtype == np.int16 else pcm
        mono = samples[:, 0] if pcm.shape[1] == 1 else (samples[:, 0] + samples[:, 1]) * 0.5
        mono = soxr.resample(mono, rate, RATE)
        return np.array(
            [self.window(w) for w in mono[: len(mono) // WINDOW * WINDOW].reshape(-1, WINDOW)]
        )
