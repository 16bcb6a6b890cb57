"""From steps of PCM to each plugin's frames, so that a plugin which raises fails alone."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Arithmetic, Array, Stage
from edged.dsp.frontend import FrontEnd
from edged.dsp.zeros import looped
from edged.errors import UsageError
from edged.plugin import Plugin

Outcomes: TypeAlias = dict[str, Array | Exception]
"""A block for each plugin, or its error. A stereo plugin is missing if the audio is not stereo."""

_WHOLE_STEPS_TO_SHARE = 6


class Stream(NamedTuple):
    rate: int
    channels: int
    ops: Arithmetic


class StepFrames(NamedTuple):
    """`sound` are frames of `samples` of sound alone. `true` are of the plugins that keep time."""

    true: Outcomes
    sound: Outcomes
    samples: int


class Stages:
    """The plugins of one stream.

    Those that keep time are given the true audio, and the others its sound without the zeros.
    For as long as the two are the same, one front end serves all.
    """

    def __init__(self, plugins: Mapping[str, Plugin], stream: Stream) -> None:
        self._stream, self._step_samples = stream, STEP_SECONDS * stream.rate
        self._timed = {name: plugin for name, plugin in plugins.items() if plugin.keeps_time}
        self._untimed = {name: plugins[name] for name in plugins if name not in self._timed}
        self._true_inputs = _Inputs(plugins, stream) if self._timed else None
        self._sound_inputs = None if self._timed else _Inputs(plugins, stream)
        self._timed_stages = _Running(self._timed, stream)
        self._untimed_stages = _Running(self._untimed, stream)
        self._recent: Array | None = None  # the last step's length of sound
        self._whole_steps = 0

    @property
    def is_opening(self) -> bool:
        """Whether the last frames were of too little sound, and the next will replace them."""
        return self._recent is not None and len(self._recent) < self._step_samples

    def run(self, pcm: Array, sound: Array, is_stereo: bool) -> StepFrames:
        """`sound` is `pcm` itself, or what is left of it without its zeros."""
        blocks = self._true_inputs.of(pcm, is_stereo) if self._true_inputs else {}
        true = self._timed_stages.run(blocks)
        if not len(sound):
            self._whole_steps = 0
            self._sound_inputs = self._sound_inputs or _Inputs(self._untimed, self._stream)
            return StepFrames(true, {}, 0)
        is_whole = len(sound) == len(pcm) and not self.is_opening
        is_ending = self._whole_steps > 0 and not pcm[-1].any()
        self._whole_steps = self._whole_steps + 1 if is_whole else 0
        if self._true_inputs and self._whole_steps >= _WHOLE_STEPS_TO_SHARE:
            self._sound_inputs = None
        if not is_whole:
            return self._run_spliced(true, sound, is_stereo, is_ending)
        if self._sound_inputs:
            blocks = self._sound_inputs.of(sound, is_stereo)
        self._recent = sound if len(sound) == self._step_samples else self._recent
        return StepFrames(true, self._untimed_stages.run(blocks) | true, len(sound))

    def forget(self) -> None:
        """The sound so far has no bearing on what follows."""
        if self._recent is not None:
            self._sound_inputs = _Inputs(self._untimed, self._stream)
            self._untimed_stages = _Running(self._untimed, self._stream)
            self._recent, self._whole_steps = None, 0

    def restart(self, name: str) -> None:
        self._timed_stages.restart(name)
        self._untimed_stages.restart(name)

    def _run_spliced(
        self, true: Outcomes, sound: Array, is_stereo: bool, is_ending: bool
    ) -> StepFrames:
        """A summary needs a step's length of frames, so the first sound is looped to fill one.

        A plugin that keeps time is run once more, from a fresh start, on the newest such length.
        But where unbroken sound ends in zeros it gets only the rest, as at the end of a file.
        """
        joined = sound if self._recent is None else np.concatenate([self._recent, sound])
        if self.is_opening:
            self.forget()
            sound = joined
        self._recent = joined[-self._step_samples :]
        filled = looped(self._recent, self._step_samples, self._stream.rate)
        self._sound_inputs = self._sound_inputs or _Inputs(self._untimed, self._stream)
        blocks = self._sound_inputs.of(filled if self.is_opening else sound, is_stereo)
        timed_blocks = _Inputs(self._timed, self._stream).of(
            sound if is_ending else filled, is_stereo
        )
        timed = _Running(self._timed, self._stream).run(timed_blocks)
        return StepFrames(true, self._untimed_stages.run(blocks) | timed, len(sound))


class _Inputs:
    """What some plugins ask for, from one front end."""

    def __init__(self, plugins: Mapping[str, Plugin], stream: Stream) -> None:
        self._front_end = FrontEnd([], stream.rate, stream.ops)
        self._needs_stereo: dict[str, bool] = {}
        self._errors: Outcomes = {}
        for name, plugin in plugins.items():
            try:
                spec = plugin.input()
                needs_stereo = spec.needs_stereo
                if stream.channels > 1 or not needs_stereo:
                    self._front_end.add(spec)
                    self._needs_stereo[name] = needs_stereo
            except UsageError:
                raise
            except Exception as error:  # plugins may raise anything
                self._errors[name] = error

    def of(self, pcm: Array, is_stereo: bool) -> Outcomes:
        blocks = zip(self._needs_stereo.items(), self._front_end.outcomes(pcm), strict=True)
        wanted = {name: block for (name, stereo), block in blocks if is_stereo or not stereo}
        return wanted | self._errors


class _Running:
    """The plugins' own stages. One that gives no frames for a step starts anew at the next."""

    def __init__(self, plugins: Mapping[str, Plugin], stream: Stream) -> None:
        self._plugins, self._stream = plugins, stream
        self._stages: dict[str, Stage] = {}

    def run(self, blocks: Outcomes) -> Outcomes:
        outcomes: Outcomes = {}
        for name in self._plugins:
            if (block := blocks.get(name)) is not None:
                outcomes[name] = block if isinstance(block, Exception) else self._run(name, block)
            if not isinstance(outcomes.get(name), np.ndarray):
                self.restart(name)
        return outcomes

    def restart(self, name: str) -> None:
        self._stages.pop(name, None)

    def _run(self, name: str, block: Array) -> Array | Exception:
        try:
            if name not in self._stages:
                self._stages[name] = self._plugins[name].start(self._stream.rate, self._stream.ops)
            frames = self._stages[name](block)
            if not isinstance(frames, np.ndarray):
                raise TypeError(f"its stage gave {type(frames).__name__}, not an array")
        except Exception as error:  # plugins may raise anything
            return error.with_traceback(None)
        return frames


class History:
    """One plugin's frames of the last `window_samples` of sound."""

    def __init__(self, window_samples: int) -> None:
        self._window_samples = window_samples
        self._blocks: deque[tuple[Array, int]] = deque()
        self._samples = 0

    def extended(self, frames: Array, samples: int) -> Array:
        """All the window's frames, once `frames` of so many more `samples` are added."""
        self._blocks.append((frames, samples))
        self._samples += samples
        while self._samples - self._blocks[0][1] >= self._window_samples:
            self._samples -= self._blocks.popleft()[1]
        (oldest, oldest_samples), *newer = self._blocks
        outdated = max(self._samples - self._window_samples, 0) / oldest_samples
        kept = oldest[round(len(oldest) * outdated) :]
        frames = np.concatenate([kept, *(block for block, _ in newer)])
        return frames if len(frames) else oldest

    def clear(self) -> None:
        self._blocks.clear()
        self._samples = 0
