"""From chunks of audio to timed verdicts, with one model and one choice of plugins."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

from edged.analysers.scene.decision import Tracker, Verdict
from edged.dsp.frontend import Numerics
from edged.features.overrun import TimedPlugin
from edged.features.pipeline import Pipeline, Window
from edged.inputs.capture.source import Chunk
from edged.model.file import Model


class Setup(NamedTuple):
    model: Model
    features: Sequence[str] | None
    numerics: Numerics
    min_confidence: float | None


class Heard(NamedTuple):
    """A window, whose audio ended `at` that monotonic time. No `verdict` until a scene settles."""

    at: float
    window: Window
    verdict: Verdict | None


class Listener:
    """In `real_time`, a plugin that cannot keep up is rested, and the others carry on."""

    def __init__(self, setup: Setup, *, real_time: bool) -> None:
        self.setup = setup
        self.format: tuple[int, int] | None = None
        """The rate and channels of the audio."""
        self._model = model = setup.model
        if real_time:
            names = set(setup.features or model.plugins)
            self._model = copy.copy(model)
            self._model.plugins = {
                name: TimedPlugin(
                    plugin=plugin, dispensable=bool(model.info.heads_for(names - {name}, 0))
                )
                for name, plugin in model.plugins.items()
            }
        self._pipeline: Pipeline | None = None
        self._tracker = Tracker(model, setup.min_confidence)
        self._last: Heard | None = None
        self._at = 0.0

    def hear(self, chunk: Chunk, at: float) -> list[Heard]:
        """No window spans a gap."""
        heard = []
        if chunk.gap or self._pipeline is None:
            # A device that keeps dropping audio would otherwise never settle on a scene.
            heard = self._unsettled() if chunk.dropped_seconds else []
            self.forget()
            _, features, numerics, min_confidence = self.setup
            self.format = chunk.rate, chunk.pcm.shape[1]
            self._pipeline = self._model.pipeline(*self.format, features, numerics)
            self._tracker = Tracker(self._model, min_confidence)
        self._at = at
        return heard + self._judge(self._pipeline.feed(chunk.pcm))

    def finish(self) -> list[Heard]:
        """What is left at the end of a file."""
        return self._judge(self._pipeline.flush() if self._pipeline else []) + self._unsettled()

    def forget(self) -> None:
        self._pipeline = self._last = None

    def _judge(self, windows: list[Window]) -> list[Heard]:
        heard = [Heard(self._at, window, self._tracker.update(window)) for window in windows]
        self._last = heard[-1] if heard else self._last
        return heard

    def _unsettled(self) -> list[Heard]:
        verdict = self._tracker.finish()
        return [self._last._replace(verdict=verdict)] if verdict and self._last else []
