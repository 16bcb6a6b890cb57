"""From PCM to windows of features. No I/O and no clock: training and the daemon share it."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics, arithmetic
from edged.dsp.probe import SHORTEST_BLOCK_SECONDS, ZERO_DBFS, Probe, Reading, Signal, level_dbfs
from edged.dsp.wiring import Route, Wiring
from edged.dsp.zeros import SHORTEST_RUN_SECONDS, Splicer, leading_zeros, looped
from edged.errors import EdgedError, UsageError
from edged.features.stages import History, Stages, StepFrames, Stream
from edged.plugin import Plugin

MIN_RATE, MAX_RATE = 4_000, 384_000
FIXED_RATES = (8_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 88_200, 96_000)


@dataclass(frozen=True, slots=True)
class Window:
    """The last `seconds` of sound in a stream, up to `end` seconds after its start.

    Runs of zeros are no part of it. If the newest step holds nothing else, or a sample that is not
    finite, the window is that step alone: its `signal` has no sound, and it has no summaries.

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

    `pcm` is int16 or float32, shaped (samples, 1 or 2). It is the true audio, zeros included, of
    the channels that `route` names. `zero_seconds` of it are runs of zeros. `frames` are each
    plugin's float32 frames of this step alone: of all of `pcm` if the plugin `keeps_time`.
    """

    pcm: Array
    rate: int
    window: Window
    frames: dict[str, Array]
    route: Route = Route((0,))  # noqa: RUF009
    zero_seconds: float = 0.0
    level_dbfs: float = ZERO_DBFS
    """Of this step's sound alone."""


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
    how it arrives. The first windows are shorter than `window_seconds`.

    Runs of zeros and a faulty channel are kept out of the windows. Without `mend` the plugins get
    the first two channels just as they are, as test vectors need.

    With `skip_padding`, the steps start afresh at the first sound, so that zeros before it change
    no window. Up to 2 s of those zeros then belong to no step. This does not suit live input,
    where every step would have to wait for the rest of the next block.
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
        mend: bool = True,
        skip_padding: bool = False,
    ) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise EdgedError(f"a rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz.")
        if numerics == "fixed" and rate not in FIXED_RATES:
            rates = ", ".join(map(str, FIXED_RATES))
            raise UsageError(f'the numerics "fixed" work at {rates} Hz, not at {rate} Hz.')
        check_numerics(plugins, numerics)
        # Freeing one large block makes glibc keep, not unmap, each step's temporaries.
        np.empty(16 << 20, np.uint8)
        self._plugins, self._rate, self._ops = plugins, rate, arithmetic(numerics)
        self._keep_frames, self._mend, self._in_padding = keep_frames, mend, skip_padding
        self._step_samples = STEP_SECONDS * rate
        steps = window_seconds // STEP_SECONDS
        self._window_samples = steps * self._step_samples
        self._wiring, self._splicer, self._probe = (
            Wiring(rate, channels),
            Splicer(rate),
            Probe(rate),
        )
        self._stream = Stream(rate, channels, self._ops)
        self._stages = Stages(plugins, self._stream)
        self._widths: dict[str, int] = {}
        self._histories = {name: History(self._window_samples) for name in plugins}
        self._readings: deque[Reading] = deque(maxlen=steps)
        self._sound_samples = self._excess_zeros = 0
        self._pending: list[Array] = []
        self._pending_samples = self._done_samples = 0

    def steps(self, pcm: Array) -> list[Step]:
        """Take int16 or float32 PCM, shaped (samples, channels), which must not change later."""
        self._pending.append(pcm)
        self._pending_samples += len(pcm)
        return self._whole_steps()

    def last_steps(self) -> list[Step]:
        """At the stream's end, what is left of an unfinished step, if that is long enough."""
        self._in_padding = False  # too little sound came after it to fill a step
        steps = self._whole_steps()
        if self._done_samples and self._pending_samples >= SHORTEST_BLOCK_SECONDS * self._rate:
            steps.append(self._step(self._take(self._pending_samples)))
        return steps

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

    def _whole_steps(self) -> list[Step]:
        steps = []
        while self._pending_samples >= self._step_samples:
            if self._in_padding and not self._pass_padding():
                break
            steps.append(self._step(self._take(self._step_samples)))
        return steps

    def _pass_padding(self) -> bool:
        """Drop the zeros just before the first sound. False if that must wait for more audio."""
        if len(self._pending) > 1:
            self._pending = [np.concatenate(self._pending)]
        zeros = leading_zeros(self._pending[0][: self._step_samples])
        if zeros == self._step_samples:
            return True
        if self._done_samples or zeros >= SHORTEST_RUN_SECONDS * self._rate:
            if self._pending_samples < zeros + self._step_samples:
                return False
            self._done_samples += len(self._take(zeros))
            self._stages = Stages(self._plugins, self._stream)
        self._in_padding = False
        return True

    def _take(self, count: int) -> Array:
        pcm = np.concatenate(self._pending) if len(self._pending) > 1 else self._pending[0]
        self._pending = [pcm[count:]] if count < len(pcm) else []
        self._pending_samples -= count
        return np.ascontiguousarray(pcm[:count])

    @np.errstate(all="ignore")
    def _step(self, pcm: Array) -> Step:
        self._done_samples += len(pcm)
        is_finite = pcm.dtype == np.int16 or math.isfinite(np.vdot(pcm, pcm))
        route = self._route(pcm) if is_finite else self._wiring.route
        pcm = route.apply(pcm if is_finite else np.zeros_like(pcm))
        sound = self._splicer.sound(pcm) if self._mend or not is_finite else pcm
        self._weigh_zeros(len(pcm) - len(sound), len(sound))
        window = self._describe(sound, route) if len(sound) else self._soundless(pcm, is_finite)
        if len(sound) and self._stages.is_opening:
            self._clear_histories()
        new = self._stages.run(pcm, sound, window.signal.layout == "stereo")
        if len(sound):
            self._summarise(new, window)
        frames = {}
        for name, outcome in (new.sound | new.true).items():
            if isinstance(outcome, Exception):
                window.errors.setdefault(name, _explained(outcome))
            elif name not in window.errors:
                frames[name] = self._ops.real(outcome)
        zero_seconds = (len(pcm) - len(sound)) / self._rate
        level = level_dbfs([self._readings[-1]]) if len(sound) else ZERO_DBFS
        return Step(pcm, self._rate, window, frames, route, zero_seconds, level)

    def _route(self, pcm: Array) -> Route:
        before = self._wiring.route
        route = self._wiring.follow(pcm) if self._mend else before
        if not set(route.channels) & set(before.channels):  # all so far came from a bad channel
            self._start_afresh()
        return route

    def _weigh_zeros(self, zeros: int, sound: int) -> None:
        """A window reaches back over zeros, until they outweigh the sound by its own length."""
        if self._sound_samples:
            self._excess_zeros = max(self._excess_zeros + zeros - sound, 0)
        if self._excess_zeros >= self._window_samples:
            self._start_afresh()

    def _start_afresh(self) -> None:
        self._stages.forget()
        self._clear_histories()
        self._readings.clear()
        self._sound_samples = self._excess_zeros = 0

    def _clear_histories(self) -> None:
        for history in self._histories.values():
            history.clear()

    def _soundless(self, pcm: Array, is_finite: bool) -> Window:
        reading = self._probe.read(np.zeros_like(pcm))
        signal = self._probe.signal([reading])
        if not is_finite:
            signal = replace(signal, level_dbfs=math.nan)
        end, seconds = self._done_samples / self._rate, len(pcm) / self._rate
        return Window(end, seconds, signal, {}, background=reading.background)

    def _describe(self, sound: Array, route: Route) -> Window:
        """The window that ends with `sound`, as yet without features."""
        self._sound_samples += len(sound)
        shortest = math.ceil(SHORTEST_BLOCK_SECONDS * self._rate)
        self._readings.append(self._probe.read(looped(sound, shortest, self._rate)))
        signal = self._probe.signal(self._readings)
        if len(route.channels) == 1:
            signal = replace(signal, layout="dead channel" if route.fault else "mono")
        end = self._done_samples / self._rate
        seconds = min(self._sound_samples, self._window_samples) / self._rate
        return Window(end, seconds, signal, {}, background=self._readings[-1].background)

    def _summarise(self, new: StepFrames, window: Window) -> None:
        for name, history in self._histories.items():
            new_frames = new.sound.get(name)
            if new_frames is None or isinstance(new_frames, Exception):
                history.clear()
                continue
            try:
                frames = history.extended(self._ops.real(new_frames), new.samples)
                window.summaries[name] = self._summary(name, frames)
            except Exception as error:  # plugins may raise anything
                window.errors[name] = _explained(error)
                history.clear()
                self._stages.restart(name)
            else:
                if self._keep_frames:
                    window.frames[name], window.new_frames[name] = frames, new_frames

    def _summary(self, name: str, frames: Array) -> Array:
        plugin = self._plugins[name]
        summary = np.asarray(plugin.summarise(frames), np.float32)
        if name not in self._widths:
            self._widths[name] = len(plugin.columns())
        if summary.shape != (self._widths[name],):
            raise ValueError(f"its summary is shaped {summary.shape}, unlike its columns")
        if not np.isfinite(summary).all():
            raise ValueError("its features are not finite")
        return summary


def _explained(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
