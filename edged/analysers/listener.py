"""Run several analysers on one input, with each distinct plugin computed once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from edged.analysers.contract import Analyser
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.features.pipeline import Pipeline, Step
from edged.plugin import Plugin

T = TypeVar("T")


class Heard(NamedTuple):
    """A step that ended at `end` on the caller's axis, and what the analysers found in it."""

    step: Step
    end: float
    findings: list[object]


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
        self._pipeline: Pipeline | None = None
        self._fed_seconds = self._fed_until = 0.0

    def continue_from(self, other: "Listener") -> list[object]:
        """Take over `other`'s stream, and give what its analysers that are not ours had open.

        With the same plugins the windows stay full, so a new model answers at the next step.
        """
        retired = [analyser for analyser in other.analysers if analyser not in self.analysers]
        findings = [finding for analyser in retired for finding in analyser.finish()]
        if (self.plugins, self._settings) != (other.plugins, other._settings):
            return findings + self.interrupt()
        self._guarded, self._pipeline = other._guarded, other._pipeline
        self._fed_seconds, self._fed_until = other._fed_seconds, other._fed_until
        return findings

    def feed(self, pcm: Array, rate: int, end: float | None = None) -> list[Heard]:
        """Take PCM, shaped (samples, channels), that ended at `end` or else follows on."""
        if self._pipeline is None:
            numerics, window_seconds, keep_frames, skip_padding = self._settings
            self._fed_seconds = 0.0
            self._pipeline = Pipeline(
                self._guarded,
                rate,
                pcm.shape[1],
                numerics=numerics,
                window_seconds=window_seconds,
                keep_frames=keep_frames,
                skip_padding=skip_padding,
            )
        self._fed_seconds += len(pcm) / rate
        self._fed_until = self._fed_until + len(pcm) / rate if end is None else end
        return [self._analyse(step) for step in self._pipeline.steps(pcm)]

    def flush(self) -> list[Heard]:
        """At the end of the audio, what is left of an unfinished step."""
        steps = self._pipeline.last_steps() if self._pipeline else []
        return [self._analyse(step) for step in steps]

    def interrupt(self) -> list[object]:
        """Call at a gap in the audio, or a change of its format. No window spans one."""
        self._pipeline = None
        return [finding for analyser in self.analysers for finding in analyser.interrupt()]

    def finish(self) -> list[object]:
        """Call last of all."""
        return [finding for analyser in self.analysers for finding in analyser.finish()]

    def _analyse(self, step: Step) -> Heard:
        end = step.window.end + (self._fed_until - self._fed_seconds)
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
