"""Run several analysers on one input, with each distinct plugin computed once."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from edged.analysers.contract import Analyser
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.features.pipeline import Pipeline, Step
from edged.plugin import Plugin

RECALLED_STEPS = 3
"""After these, the next step settles a first scene, even if that is `uncertain`."""

T = TypeVar("T")


class Heard(NamedTuple):
    """A step that ended at `end` on the caller's axis, and what the analysers found in it."""

    step: Step
    end: float
    findings: list[object]


class _Stream:
    """A pipeline, and its last few seconds of audio, from which a successor can start."""

    def __init__(self, pipeline: Pipeline, rate: int) -> None:
        self.pipeline, self.rate = pipeline, rate
        self._blocks: deque[Array] = deque()
        self._fed = self._kept = self._done = 0

    @property
    def seconds(self) -> float:
        return self._fed / self.rate

    def steps(self, pcm: Array) -> list[Step]:
        self._blocks.append(pcm)
        self._fed += len(pcm)
        self._kept += len(pcm)
        steps = self.pipeline.steps(pcm)
        if steps:
            self._done = round(steps[-1].window.end * self.rate)
            while self._kept - len(self._blocks[0]) >= self._wanted():
                self._kept -= len(self._blocks.popleft())
        return steps

    def last_audio(self) -> Array:
        """Whole steps, and then the unfinished one."""
        return np.concatenate(self._blocks)[-self._wanted() :]

    def _wanted(self) -> int:
        return self._fed - self._done + RECALLED_STEPS * STEP_SECONDS * self.rate


class Listener:
    """`window_seconds` and `keep_frames` are those that the scene's model needs.

    `skip_padding` is that of the `Pipeline`, for audio that nobody waits for.
    `guard` may wrap each plugin before it runs, as the daemon does to rest a slow one.
    `plugins` holds each distinct one, under the key that it has in a `Heard`.
    """

    def __init__(
        self,
        analysers: Sequence[Analyser],
        *,
        numerics: Numerics = "float32",
        window_seconds: int = 10,
        keep_frames: bool = False,
        skip_padding: bool = False,
        guard: Callable[[str, Plugin], Plugin] | None = None,
    ) -> None:
        self.analysers = analysers
        self.plugins, self._keys = _shared_plugins(analysers)
        self._settings = numerics, window_seconds, keep_frames, skip_padding
        self._guarded = {
            key: guard(key, plugin) if guard else plugin for key, plugin in self.plugins.items()
        }
        self._stream: _Stream | None = None
        self._fed_until = 0.0

    def continue_from(self, other: "Listener", scene: Analyser) -> list[object]:
        """Take over `other`'s stream, and give what its analysers that are not ours had open.

        The steps go on without a break. If our `scene` analyser is new, it hears the last few
        again, so that it answers at the next one.
        """
        retired = [analyser for analyser in other.analysers if analyser not in self.analysers]
        findings = [finding for analyser in retired for finding in analyser.finish()]
        is_alike = (self.plugins, self._settings) == (other.plugins, other._settings)
        is_new, stream = scene not in other.analysers, other._stream
        self._fed_until = other._fed_until
        if stream and (is_new or not is_alike):
            audio = stream.last_audio()
            self._stream = self._open(stream.rate, audio.shape[1])
            steps, keys = self._stream.steps(audio), self._keys[self.analysers.index(scene)]
            for step in steps if is_new else ():
                scene.hear(_own_part(step, keys), self._end_of(step), [])
        if is_alike:  # its windows are full
            self._guarded, self._stream = other._guarded, stream
        return findings

    def feed(self, pcm: Array, rate: int, end: float | None = None) -> list[Heard]:
        """Take PCM, shaped (samples, channels), that ended at `end` or else follows on."""
        self._stream = self._stream or self._open(rate, pcm.shape[1])
        self._fed_until = self._fed_until + len(pcm) / rate if end is None else end
        return [self._analyse(step) for step in self._stream.steps(pcm)]

    def flush(self) -> list[Heard]:
        """At the end of the audio, what is left of an unfinished step."""
        steps = self._stream.pipeline.last_steps() if self._stream else []
        return [self._analyse(step) for step in steps]

    def interrupt(self) -> list[object]:
        """Call at a gap in the audio, or a change of its format. No window spans one."""
        self._stream = None
        return [finding for analyser in self.analysers for finding in analyser.interrupt()]

    def finish(self) -> list[object]:
        """Call last of all."""
        return [finding for analyser in self.analysers for finding in analyser.finish()]

    def _open(self, rate: int, channels: int) -> _Stream:
        numerics, window_seconds, keep_frames, skip_padding = self._settings
        pipeline = Pipeline(
            self._guarded,
            rate,
            channels,
            numerics=numerics,
            window_seconds=window_seconds,
            keep_frames=keep_frames,
            skip_padding=skip_padding,
        )
        return _Stream(pipeline, rate)

    def _end_of(self, step: Step) -> float:
        assert self._stream
        return step.window.end + (self._fed_until - self._stream.seconds)

    def _analyse(self, step: Step) -> Heard:
        end = self._end_of(step)
        findings: list[object] = []
        for analyser, keys in zip(self.analysers, self._keys, strict=True):
            findings.extend(analyser.hear(_own_part(step, keys), end, findings))
        return Heard(step, end, findings)


def _shared_plugins(
    analysers: Sequence[Analyser],
) -> tuple[dict[str, Plugin], list[dict[str, str]]]:
    """Each distinct plugin under a key, and for each analyser the keys by its own names."""
    plugins: dict[str, Plugin] = {}
    all_keys = []
    for analyser in analysers:
        keys = {}
        for name, plugin in analyser.plugins.items():
            key = next((key for key, known in plugins.items() if known == plugin), None)
            if key is None:
                key = f"{name} {len(plugins)}" if name in plugins else name
                plugins[key] = plugin
            keys[name] = key
        all_keys.append(keys)
    return plugins, all_keys


def _own_part(step: Step, keys: dict[str, str]) -> Step:
    def own(values: dict[str, T]) -> dict[str, T]:
        return {name: values[key] for name, key in keys.items() if key in values}

    window = step.window
    window = replace(
        window,
        summaries=own(window.summaries),
        errors=own(window.errors),
        frames=own(window.frames),
    )
    return replace(step, window=window, frames=own(step.frames))
