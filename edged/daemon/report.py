"""Tell the broker and the terminal of scenes: `event` on each change, `state` every 10 s."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from edged.analysers.scene.decision import Verdict
from edged.base.clock import Clock
from edged.base.text import scene_note
from edged.outputs.mqtt.publisher import Delivery, Publisher

STATE_SECONDS = 10.0
_JITTER_SECONDS = 1.0


class Reporter:
    """`state` is the latest payload, published or not. `on_change` is given each new scene."""

    def __init__(self, clock: Clock, on_change: Callable[[str], object]) -> None:
        self.state: dict[str, Any] | None = None
        self.publisher: Publisher | None = None
        self.published_at, self.changes = -math.inf, 0
        self._clock, self._on_change = clock, on_change
        self._since = self._at = -math.inf
        self._to_journal = _is_journal(1)

    def attach(self, publisher: Publisher | None) -> None:
        """A new publisher starts with the next scene as its first."""
        self.publisher, self.state = publisher, None

    def delivery(self) -> Delivery | None:
        return self.publisher.delivery() if self.publisher else None

    def report(self, verdict: Verdict, at: float, level_dbfs: float, model: str) -> None:
        """`at` is when the audio ended, on the clock."""
        at = self._at = max(at, self._at)
        previous = self.state["scene"] if self.state else None
        changed = verdict.scene != previous
        lasted = round(at - self._since, 1) if previous else None
        self._since = at if changed else self._since
        self.state = state = {
            "time": self._clock.iso(at),
            "scene": verdict.scene,
            "confidence": round(verdict.confidence, 4),
            "scores": {label: round(score, 4) for label, score in verdict.scores.items()},
            "since": self._clock.iso(self._since),
            "level_dbfs": round(level_dbfs, 1) if math.isfinite(level_dbfs) else None,
            "model": model,
            "best": verdict.best,
            "reason": verdict.reason,
        }
        if changed:
            self.changes += 1
            if self.publisher:
                self.publisher.record_change(self._clock.iso(at), verdict.scene, previous, lasted)
            self._on_change(verdict.scene)
            self._print(state)
        if changed or at - self.published_at >= STATE_SECONDS - _JITTER_SECONDS:
            self.published_at = at
            if self.publisher:
                self.publisher.publish_state(state)

    def _print(self, state: dict[str, Any]) -> None:
        """With a broker, the journal is spared, and a closed or full output stops nothing."""
        if self.publisher and self._to_journal:
            return
        note = scene_note(state)
        try:
            os.write(1, f"{state['time']}  {state['scene']}  ({note})\n".encode(errors="replace"))
        except OSError as error:
            if isinstance(error, BrokenPipeError) and not self.publisher:
                raise


def _is_journal(descriptor: int) -> bool:
    with suppress(OSError):
        stream = os.fstat(descriptor)
        return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    return False
