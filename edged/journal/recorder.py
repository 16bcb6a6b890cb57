"""One input's output to the journal: its events, and the spans of time that it heard."""

import threading
from collections.abc import Callable

import msgspec

from edged.base.labels import NO_INPUT
from edged.base.messages import Event, Levels, Message, SceneEvent, SoundEvent, State
from edged.base.step import STEP_SECONDS
from edged.journal.entries import Span, Topic, new_id, unix
from edged.journal.outbox import Outbox

MAX_PAUSE_SECONDS = 2 * STEP_SECONDS
"""States come a step apart. Between two that are further apart than this, nothing was heard."""
MAX_SPAN_SECONDS = 3600.0
"""A longer scene is stored in parts, so that a query knows how far back to look."""
TOPIC_OF: dict[type, Topic] = {SceneEvent: "event", SoundEvent: "sound_event", Levels: "levels"}


class Note(msgspec.Struct, frozen=True):
    """Something to record. A span is noted again, under the same `id`, each time that it grows."""

    key: str
    id: int
    message: Event | Span
    deliver: bool = False
    urgent: bool = False


class Recorder:
    """Set `deliver` when the input gains or loses its broker. Without one, nothing is queued."""

    def __init__(
        self, key: str, outbox: Outbox, deliver: bool, on_note: Callable[[Note], None]
    ) -> None:
        self.outbox, self.deliver = outbox, deliver
        self._key, self._on_note = key, on_note
        self._lock = threading.Lock()
        self._span: Span | None = None
        self._span_id, self._span_start, self._heard_until = 0, 0.0, 0.0

    def take(self, message: Message) -> None:
        if isinstance(message, State):
            with self._lock:
                self._hear(message)
        elif isinstance(message, SceneEvent | SoundEvent | Levels):
            if deliver := self.deliver:
                self.outbox.queues[TOPIC_OF[type(message)]].expect()
            self._on_note(Note(self._key, new_id(), message, deliver, urgent=deliver))

    def close(self) -> None:
        self.break_span()

    def break_span(self) -> None:
        """Begin a new span with the next state. Safe from any thread."""
        with self._lock:
            self._span = None

    def _hear(self, state: State) -> None:
        now = unix(state.time)
        span = self._span
        if state.scene == NO_INPUT or not 0 <= now - self._heard_until <= MAX_PAUSE_SECONDS:
            span = None
        if span:
            span = Span(span.time, span.scene, round(now - self._span_start, 3))
            self._on_note(Note(self._key, self._span_id, span))
        is_new = not span or span.scene != state.scene
        if state.scene != NO_INPUT and (is_new or (span and span.seconds >= MAX_SPAN_SECONDS)):
            span, self._span_id = Span(state.time, state.scene, 0.0), new_id()
            self._span_start = now
            self._on_note(Note(self._key, self._span_id, span, urgent=is_new))
        self._span, self._heard_until = span, now
