"""The last half minute of audio, for corrections. It is never written or sent."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from edged.dsp.arithmetic import Array

SECONDS = 30
_MAX_BYTES = 12 << 20


class Recent:
    """Unbroken PCM. To save memory, each chunk is held as int16 times a power of two.

    That is exact for 16-bit audio, and keeps the detail of quiet 24-bit audio.
    """

    def __init__(self) -> None:
        self.rate = 1
        self._chunks: deque[tuple[Array, np.float32]] = deque()
        self._samples = 0

    def add(self, pcm: Array, rate: int) -> None:
        """`pcm` is shaped (samples, channels), and not empty."""
        packed, unit = pcm, np.float32(2**-15)
        if pcm.dtype != np.int16:
            peak = max(float(pcm.max()), -float(pcm.min()) * (1 - 2**-16))
            if not math.isfinite(peak):
                self.clear()
                return
            unit = np.float32(2.0 ** (max(math.frexp(peak)[1], -24) - 15))
            packed = np.multiply(pcm, 1 / unit, out=np.empty_like(pcm, np.int16), casting="unsafe")
        self._chunks.append((packed, unit))
        self.rate, self._samples = rate, self._samples + len(pcm)
        keep = min(SECONDS * rate, _MAX_BYTES // packed[0].nbytes)
        while self._samples - len(self._chunks[0][0]) >= keep:
            self._samples -= len(self._chunks.popleft()[0])

    def clear(self) -> None:
        self._chunks.clear()
        self._samples = 0

    @property
    def seconds(self) -> float:
        return min(self._samples / self.rate, SECONDS)

    def last(self, seconds: int) -> Iterator[Array]:
        """The newest `seconds`, in order."""
        skip = self._samples - seconds * self.rate
        for packed, unit in self._chunks:
            if skip < len(packed):
                yield packed[max(skip, 0) :] * unit
            skip -= len(packed)

    def level_dbfs(self) -> float | None:
        """The level of the newest chunk, for a meter that moves faster than the windows do."""
        if not self._chunks:
            return None
        packed, unit = self._chunks[-1]
        power = np.mean([channel.var(dtype=np.float32) for channel in packed.T]) * float(unit) ** 2
        return round(10 * math.log10(power), 1) if 0 < power < math.inf else None
