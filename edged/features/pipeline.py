"""From PCM to windows of features. No I/O and no clock: training and the daemon share it."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array, Stage
from edged.dsp.frontend import FrontEnd, Numerics, arithmetic
from edged.dsp.probe import Probe, Reading, Signal
from edged.errors import EdgedError, UsageError
from edged.plugin import Plugin

MIN_RATE, MAX_RATE = 4_000, 384_000
FIXED_RATES = (8_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 88_200, 96_000)
_SHORTEST_TAIL_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Window:
    """The last `seconds` of a stream, up to `end` seconds after its start.

    A plugin is missing from `summaries` if the input does not suit it (a stereo plugin on mono
    input), or if it failed, in which case `errors` says why. Only a pipeline that keeps frames
    fills `frames`, in float32, and `new_frames`: those since the last window, as computed.
    """

    end: float
    seconds: float
    signal: Signal
    summaries: dict[str, Array]
    errors: dict[str, str] = field(default_factory=dict)
    frames: dict[str, Array] = field(default_factory=dict)
    new_frames: dict[str, Array] = field(default_factory=dict)
    background: Array = field(default_factory=lambda: np.zeros(1, np.float32))
    """Of the newest step alone. See `Reading`."""


@dataclass(frozen=True, slots=True)
class Step:
    """The newest 2 s of a stream, or less at its end, and the `window` that ends with it.

    `pcm` is int16 or float32, shaped (samples, 1 or 2). `frames` are each plugin's float32 frames
    of this step alone.
    """

    pcm: Array
    rate: int
    window: Window
    frames: dict[str, Array]


def check_plugin_errors(windows: Iterable[Window]) -> None:
    """Stop at a plugin's first failure, for work that cannot go on without its features."""
    for window in windows:
        for name, error in window.errors.items():
            raise EdgedError(f'the plugin "{name}" failed: {error}')


def check_numerics(plugins: Mapping[str, Plugin], numerics: Numerics) -> None:
    """Refuse plugins that cannot run in `numerics`. Nothing falls back to floats."""
    for name, plugin in plugins.items():
        if numerics == "fixed" and not plugin.fixed_point:
            raise UsageError(
                f'the plugin "{name}" has no integer form. Leave it out of the features, '
                'or use the numerics "float32".'
            )


class Pipeline:
    """One unbroken stream. After a gap in the audio, make a new pipeline.

    Audio is worked on in steps of 2 s, each of which gives a window, so results do not depend on
    how it arrives. The first windows are shorter than `window_seconds`. Channels past the second
    are not used.
    """

    def __init__(
        self,
        plugins: Mapping[str, Plugin],
        rate: int,
        channels: int,
        *,
        numerics: Numerics = "float32",
        window_seconds: int = 10,
        keep_frames: bool = False,
    ) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise EdgedError(f"a rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz.")
        if numerics == "fixed" and rate not in FIXED_RATES:
            rates = ", ".join(map(str, FIXED_RATES))
            raise UsageError(f'the numerics "fixed" work at {rates} Hz, not at {rate} Hz.')
        check_numerics(plugins, numerics)
        # Freeing one large block makes glibc keep, not unmap, each step's temporaries.
        np.empty(16 << 20, np.uint8)
        self._rate, self._ops, self._keep_frames = rate, arithmetic(numerics), keep_frames
        self._plugins = {
            name: plugin
            for name, plugin in plugins.items()
            if channels > 1 or not plugin.input().needs_stereo
        }
        specs = [plugin.input() for plugin in self._plugins.values()]
        self._front_end = FrontEnd(specs, rate, self._ops)
        self._spatial = {name for name, p in self._plugins.items() if p.input().needs_stereo}
        self._shapes = {name: (len(p.columns()),) for name, p in self._plugins.items()}
        self._stages: dict[str, Stage] = {}
        self._steps = window_seconds // STEP_SECONDS
        self._history: dict[str, deque[Array]] = {
            name: deque(maxlen=self._steps + 1) for name in self._plugins
        }
        self._probe = Probe(rate)
        self._readings: deque[Reading] = deque(maxlen=self._steps)
        self._pending: list[Array] = []
        self._pending_samples = self._done_samples = 0

    def steps(self, pcm: Array) -> list[Step]:
        """Take int16 or float32 PCM, shaped (samples, channels), which must not change later."""
        self._pending.append(pcm[:, :2])
        self._pending_samples += len(pcm)
        step = STEP_SECONDS * self._rate
        return [self._step(self._take(step)) for _ in range(self._pending_samples // step)]

    def last_steps(self) -> list[Step]:
        """At the stream's end, what is left of an unfinished step, if that is long enough."""
        if not self._done_samples or self._pending_samples < _SHORTEST_TAIL_SECONDS * self._rate:
            return []
        return [self._step(self._take(self._pending_samples))]

    def feed(self, pcm: Array) -> list[Window]:
        """The windows of `steps`."""
        return [step.window for step in self.steps(pcm)]

    def flush(self) -> list[Window]:
        """The windows of `last_steps`."""
        return [step.window for step in self.last_steps()]

    def run(self, blocks: Iterable[Array]) -> Iterator[Window]:
        """Every window of a whole stream."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.flush()

    def _take(self, count: int) -> Array:
        pcm = np.concatenate(self._pending) if len(self._pending) > 1 else self._pending[0]
        self._pending = [pcm[count:]] if count < len(pcm) else []
        self._pending_samples -= count
        return np.ascontiguousarray(pcm[:count])

    @np.errstate(all="ignore")
    def _step(self, pcm: Array) -> Step:
        self._done_samples += len(pcm)
        end = self._done_samples / self._rate
        self._readings.append(self._probe.read(pcm))
        if not math.isfinite(self._readings[-1].energy):
            pcm = np.zeros_like(pcm)  # keeps NaN out of all state; the window's level tells of it
        signal = self._probe.signal(self._readings)
        seconds = min(end, self._steps * STEP_SECONDS)
        window = Window(end, seconds, signal, {}, background=self._readings[-1].background)
        share = len(pcm) / (STEP_SECONDS * self._rate)
        for name, block in zip(self._plugins, self._front_end.process(pcm), strict=True):
            if signal.layout != "stereo" and name in self._spatial:
                self._reset(name)
                continue
            try:
                self._run_plugin(name, block, share, window)
            except Exception as error:
                window.errors[name] = f"{type(error).__name__}: {error}"
                self._reset(name)
        newest = {name: self._history[name][-1] for name in window.summaries}
        return Step(pcm, self._rate, window, newest)

    def _run_plugin(self, name: str, block: Array, share: float, window: Window) -> None:
        plugin, history = self._plugins[name], self._history[name]
        if name not in self._stages:
            self._stages[name] = plugin.start(self._rate, self._ops)
        new_frames = self._stages[name](block)
        history.append(self._ops.real(new_frames))
        if len(history) > self._steps:  # the oldest step makes way for the `share` of a new one
            oldest = history.popleft()
            frames = np.concatenate([oldest[round(len(oldest) * share) :], *history])
        else:
            frames = np.concatenate(history)
        summary = np.asarray(plugin.summarise(frames), np.float32)
        if summary.shape != self._shapes[name]:
            raise ValueError(f"its summary is shaped {summary.shape}, unlike its columns")
        if not np.isfinite(summary).all():
            raise ValueError("its features are not finite")
        window.summaries[name] = summary
        if self._keep_frames:
            window.frames[name], window.new_frames[name] = frames, new_frames

    def _reset(self, name: str) -> None:
        self._stages.pop(name, None)
        self._history[name].clear()
