"""Turn a span of live audio into an example's features."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.features import registry
from edged.features.pipeline import Pipeline, Window
from edged.plugin import Plugin
from edged.teach.store import Features

_BYTES_PER_ROW, _BYTES_PER_PLUGIN = 112, 1024


class Lesson:
    """A pipeline of its own hears just the taught span, so no window reaches outside it.

    `fault` says why the lesson ended early, if it did.
    """

    def __init__(
        self,
        label: str,
        seconds: float,
        plugins: Mapping[str, Plugin],
        window_seconds: int,
        numerics: Numerics,
    ) -> None:
        self.label, self.seconds = label, int(seconds // STEP_SECONDS) * STEP_SECONDS
        self.fault: str | None = None
        self._plugins, self._window_seconds, self._numerics = plugins, window_seconds, numerics
        self._pipeline: Pipeline | None = None
        self._windows: list[Window] = []
        self._samples, self._rate = 0, 1
        self._passed, self._kept = 0, 0.0
        self._began = time.monotonic()

    @property
    def heard(self) -> float:
        return self._passed + self._samples / self._rate

    @property
    def over(self) -> bool:
        return self.fault is not None or self.heard >= self.seconds

    def expected_bytes(self) -> int:
        """A little more than the example will take in the store."""
        row = sum(len(name) + 4 * len(p.columns()) + 4 for name, p in self._plugins.items())
        rows = self.seconds // STEP_SECONDS
        return rows * (row + _BYTES_PER_ROW) + len(self._plugins) * _BYTES_PER_PLUGIN

    def feed(self, pcm: Array, rate: int, ended: float = math.inf) -> None:
        """`pcm` ended at that monotonic time. What it holds from before the lesson is left out."""
        if self.over or ended <= self._began:
            return
        if self._pipeline is None:
            pcm = pcm[int(max(len(pcm) - (ended - self._began) * rate, 0)) :]
            self._rate = rate
            self._pipeline = Pipeline(
                self._plugins,
                rate,
                pcm.shape[1],
                numerics=self._numerics,
                window_seconds=self._window_seconds,
            )
        pcm = pcm[: (self.seconds - self._passed) * rate - self._samples]
        self._samples += len(pcm)
        for heard in self._pipeline.feed(pcm):
            window = replace(heard, end=self._kept + heard.end)
            self.fault = _fault(window)
            if self.fault:  # it may have begun anywhere in this window
                self._windows = [w for w in self._windows if w.end <= window.end - window.seconds]
                return
            self._windows.append(window)

    def skip(self, seconds: float) -> None:
        """Go on after `seconds` were dropped. They count toward the lesson, which ends on time."""
        self._passed, self._samples = math.ceil(self.heard + seconds), 0
        self._kept = self._windows[-1].end if self._windows else 0.0
        self._pipeline = None

    def features(self) -> Features | None:
        """None if not one window was heard."""
        records = {name: registry.record(plugin) for name, plugin in self._plugins.items()}
        return Features.of(self._windows, records, self._window_seconds) if self._windows else None


def _fault(window: Window) -> str | None:
    if not window.signal.has_sound:
        return "the input gave only zeros or invalid samples (is the microphone muted?)"
    for name, error in window.errors.items():
        return f'the plugin "{name}" failed ({error})'
    return None
