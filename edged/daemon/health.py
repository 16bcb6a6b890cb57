"""What the daemon knows of its own condition: the `health` payload."""

import logging
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from edged.features.pipeline import Window
from edged.inputs.capture.source import Chunk
from edged.outputs.mqtt.publisher import Delivery

log = logging.getLogger(__name__)

HEALTH_SECONDS = 60.0
DROP_SECONDS = 60.0
"""Dropped audio counts as a problem for this long."""


class Health:
    """Written by the processing loop, and read from any thread. A report is `due` at that time."""

    def __init__(self) -> None:
        self.due = self._started = time.monotonic()
        self._condition: object = None
        self._was_waiting = False
        self._input: dict[str, Any] = {"state": "starting", "reason": None}
        self._format: dict[str, Any] = dict.fromkeys(["rate", "channels", "layout", "bandwidth_hz"])
        self._plugins: list[str] = []
        self._plugin_errors: dict[str, str] = {}
        self._problems: dict[str, str] = {}
        self._dropped, self._dropped_at = 0.0, -DROP_SECONDS
        self._cpu_marks = [(self._started, time.process_time())] * 2

    def problem(self, topic: str, text: str | None) -> None:
        """Set or clear the one problem that `topic` may have."""
        if text and text != self._problems.get(topic):
            log.warning("%s", text)
        self._problems = {k: v for k, v in {**self._problems, topic: text}.items() if v}

    def received(self, chunk: Chunk) -> None:
        self._format |= {"rate": chunk.rate, "channels": chunk.pcm.shape[1]}
        if chunk.dropped_seconds:
            log.warning("dropped %.1f s of audio.", chunk.dropped_seconds)
            self._dropped += chunk.dropped_seconds
            self._dropped_at = time.monotonic()

    def heard(self, window: Window) -> None:
        if self._input["state"] == "lost":
            log.info("the input is back.")
        self._input = {"state": "ok", "reason": None}
        signal = window.signal
        self._format |= {"layout": signal.layout, "bandwidth_hz": signal.bandwidth_hz}
        for name in window.errors.keys() - self._plugin_errors.keys():
            log.warning('the plugin "%s" failed: %s', name, window.errors[name])
        self._plugins = list(window.summaries)
        self._plugin_errors = {name: error[:300] for name, error in window.errors.items()}

    def lost(self, reason: str | None) -> None:
        if reason != self._input["reason"]:
            log.warning("no input: %s", reason)
        self._input = {"state": "lost", "reason": reason}
        self._plugins, self._plugin_errors = [], {}

    def has_news(self, delivery: Delivery | None, teaching: object) -> bool:
        """Whether to publish: each minute, on a change, and when a reported backlog is gone."""
        broker = delivery and (delivery.connected, delivery.reason, delivery.outbox_problem)
        plugins = self._plugins, list(self._plugin_errors)
        condition = self._input, plugins, self._problems, self._is_dropping(), broker, teaching
        waiting, now = bool(delivery and delivery.backlog), time.monotonic()
        if condition == self._condition and now < self.due and (waiting or not self._was_waiting):
            return False
        self._condition, self._was_waiting, self.due = condition, waiting, now + HEALTH_SECONDS
        return True

    def payload(
        self, source: str, delivery: Delivery | None, *others: str | None
    ) -> dict[str, Any]:
        """`others` are the problems of the parts that keep track of their own."""
        problems = [
            self._input["reason"],
            *(f'the plugin "{name}" failed: {why}' for name, why in self._plugin_errors.items()),
            self._is_dropping() and "audio was dropped: the device or its source cannot keep up.",
            *self._problems.values(),
            delivery and delivery.reason,
            delivery and delivery.outbox_problem,
            *others,
        ]
        return {
            "ok": not any(problems),
            "problems": [problem for problem in problems if problem],
            "input": {**self._input, "source": source, **self._format},
            "plugins": self._plugins,
            "plugin_errors": self._plugin_errors,
            "dropped_seconds": round(self._dropped, 1),
            "broker": delivery and {"url": delivery.broker, "connected": delivery.connected},
            "backlog": delivery.backlog if delivery else 0,
            "dropped_events": delivery.dropped_events if delivery else 0,
            "cpu_percent": self._cpu_percent(),
            "memory_mb": _memory_mb(),
            "uptime_seconds": round(time.monotonic() - self._started),
        }

    def _is_dropping(self) -> bool:
        return bool(self._dropped) and time.monotonic() - self._dropped_at < DROP_SECONDS

    def _cpu_percent(self) -> float:
        """Of one core, since a mark that is a minute or two old."""
        now, used = time.monotonic(), time.process_time()
        if now - self._cpu_marks[1][0] >= 55:
            self._cpu_marks = [self._cpu_marks[1], (now, used)]
        then, used_then = self._cpu_marks[0]
        return round(100 * (used - used_then) / (now - then), 2)


def _memory_mb() -> float | None:
    """Resident memory, where Linux tells it."""
    with suppress(OSError):
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return round(pages * os.sysconf("SC_PAGESIZE") / 1e6, 1)
    return None
