"""A step of live audio as the teacher gets it, and the plugins that examples are made with."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from edged.analysers.scene.decision import Verdict
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Pipeline, Step, Window
from edged.features.recipes import load_recipe
from edged.features.registry import PluginRecord
from edged.plugin import Plugin
from edged.teach.example import Row
from edged.teach.store import Features, Store

_MAX_ZERO_SHARE = 0.5
_BYTES_PER_ROW, _BYTES_PER_PLUGIN = 112, 1024


@dataclass(frozen=True, slots=True)
class Moment:
    """`step` was computed with `plugins`, and the scene analyser gave `verdict` on it.

    It ended `at` this Unix time, and at the time `ended` of the monotonic clock. Unless it
    `has_audio`, the step's PCM is empty.
    """

    step: Step
    plugins: Mapping[str, Plugin]
    verdict: Verdict | None
    at: float
    ended: float
    seconds: float
    has_audio: bool

    @classmethod
    def of(
        cls,
        step: Step,
        plugins: Mapping[str, Plugin],
        verdict: Verdict | None,
        at: float,
        ended: float,
        keep_audio: bool = True,
    ) -> "Moment":
        seconds = len(step.pcm) / step.rate
        if not keep_audio:
            step = replace(step, pcm=step.pcm[:0].copy())
        return cls(step, plugins, verdict, at, ended, seconds, keep_audio)

    @property
    def is_sound(self) -> bool:
        """Not mostly zeros or invalid samples."""
        mostly_zeros = self.step.zero_seconds > _MAX_ZERO_SHARE * self.seconds
        return self.step.window.signal.has_sound and not mostly_zeros


@dataclass(frozen=True)
class Syllabus:
    """What a scene's example is summarised with."""

    plugins: Mapping[str, Plugin]
    window_seconds: int
    numerics: Numerics

    @classmethod
    def of(cls, store: Store, numerics: Numerics) -> "Syllabus":
        """The default recipe's plugins that can run, with the parameters of the older examples."""
        recipe = load_recipe("default", numerics)
        plugins, window_seconds = dict(recipe.plugins), recipe.window_seconds
        for example in store.index.active()[:1]:
            with contextlib.suppress(EdgedError):
                oldest = store.features(example)
                window_seconds = oldest.window_seconds
                for name in plugins.keys() & oldest.plugins.keys():
                    plugins[name] = registry.restore(oldest.plugins[name])
        return cls(plugins, window_seconds, numerics)

    def pipeline(self, rate: int, channels: int) -> Pipeline:
        return Pipeline(
            self.plugins, rate, channels, numerics=self.numerics, window_seconds=self.window_seconds
        )

    def shared_with(self, moment: Moment) -> dict[str, str]:
        """By our name for each plugin that the station computes anyway, its key in the step."""
        return {
            name: key
            for name, plugin in self.plugins.items()
            for key in moment.step.frames
            if moment.plugins.get(key) == plugin
        }

    @cached_property
    def records(self) -> dict[str, PluginRecord]:
        return {name: registry.record(plugin) for name, plugin in self.plugins.items()}

    def features(self, windows: Sequence[Window]) -> Features:
        return Features(self.records, self.window_seconds, [*map(Row.of, windows)])

    def expected_bytes(self, windows: int) -> int:
        """A little more than an example of so many windows will take."""
        row = sum(len(name) + 4 * len(p.columns()) + 4 for name, p in self.plugins.items())
        return windows * (row + _BYTES_PER_ROW) + len(self.plugins) * _BYTES_PER_PLUGIN
