"""What a station knows of the condition of its input and its plugins."""

import logging
import math
import time
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from edged.base.messages import Health, InputHealth
from edged.features.pipeline import Step
from edged.inputs.capture.settings import InputSettings
from edged.inputs.quality import SignalMonitor
from edged.model.info import ModelInfo

log = logging.getLogger(__name__)

DROP_SECONDS = 60.0
"""Dropped audio counts as a problem for this long."""
_ERROR_LENGTH = 300


class Condition:
    """Written by the station's thread. Values are replaced whole, so any thread may read them."""

    def __init__(self, settings: InputSettings) -> None:
        self.input = InputHealth(source=settings.name)
        self.plugins: tuple[str, ...] = ()
        self.plugin_errors: dict[str, str] = {}
        self.dropped_seconds, self._dropped_at = 0.0, -math.inf
        self._signal = SignalMonitor(settings.channels)

    def switch_to(self, settings: InputSettings) -> None:
        self.input = InputHealth(source=settings.name)
        self._signal = SignalMonitor(settings.channels)

    def dropped(self, seconds: float) -> None:
        log.warning("dropped %.1f s of audio.", seconds)
        self.dropped_seconds += seconds
        self._dropped_at = time.monotonic()

    def heard(self, step: Step, channels: int, model: ModelInfo, names: Collection[str]) -> None:
        """`names` are the plugins that the scene's model uses."""
        if self.input.state == "lost":
            log.info("%s is back.", self.input.source)
        window = step.window
        self.input = InputHealth(
            state="ok",
            source=self.input.source,
            rate=step.rate,
            channels=channels,
            layout=window.signal.layout,
            bandwidth_hz=window.signal.bandwidth_hz,
        )
        for name in window.errors.keys() - self.plugin_errors.keys():
            log.warning('the plugin "%s" failed: %s', name, window.errors[name])
        self.plugins = tuple(name for name in window.summaries if name in names)
        self.plugin_errors = {name: why[:_ERROR_LENGTH] for name, why in window.errors.items()}
        needed_hz = min(head.bandwidth_hz for head in model.heads)
        self._signal.hear(step, silence_dbfs=model.silence_dbfs, needed_hz=needed_hz)

    def lost(self, reason: str | None) -> None:
        if reason != self.input.reason:
            log.warning("no input: %s", reason)
        self.input = replace(self.input, state="lost", reason=reason)
        self.plugins, self.plugin_errors = (), {}

    def ended(self) -> None:
        self.input = replace(self.input, state="lost", reason="its audio has come to an end.")

    @property
    def notes(self) -> tuple[str, ...]:
        return self._signal.notes if self.input.state == "ok" else ()

    def problems(self) -> Iterator[str]:
        if self.input.reason:
            yield self.input.reason
        for name, why in self.plugin_errors.items():
            yield f'the plugin "{name}" failed: {why}'
        if time.monotonic() - self._dropped_at < DROP_SECONDS:
            yield "audio was dropped: the device or its source cannot keep up."
        if self.input.state == "ok":
            yield from self._signal.problems


class HealthPace:
    """When to publish health: each minute, on a change, and when a reported backlog is gone."""

    SECONDS = 60.0

    def __init__(self) -> None:
        self.due = 0.0
        """On the monotonic clock."""
        self._summary: object = None
        self._reported_backlog = False

    def is_due(self, health: Health) -> bool:
        summary, backlog = _summary(health), health.backlog
        now, caught_up = time.monotonic(), self._reported_backlog and not backlog
        if summary == self._summary and now < self.due and not caught_up:
            return False
        self._summary, self._reported_backlog, self.due = summary, bool(backlog), now + self.SECONDS
        return True


def _summary(health: Health) -> object:
    """All that is worth telling of at once. A plugin's error may differ at every step."""
    problems = len(health.problems) if health.plugin_errors else health.problems
    condition = health.input.state, health.input.source, health.plugins, problems, health.notes
    return condition, health.broker, health.model_digest, health.location, health.teaching
