"""The journal of a running daemon. A thread of its own does all the waiting for the disk."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from edged.base.messages import Levels, SceneEvent
from edged.base.step import STEP_SECONDS
from edged.errors import EdgedError
from edged.journal.entries import Row
from edged.journal.history import History
from edged.journal.keeper import Keeper
from edged.journal.ledger import history_row
from edged.journal.outbox import MAX_EVENTS, Outbox
from edged.journal.recorder import Note, Recorder
from edged.journal.settings import HistorySettings

log = logging.getLogger(__name__)

BATCH_SECONDS = 300.0
FIRST_BATCH_SECONDS = 10.0
PRUNE_SECONDS = 3600.0
REREAD_SECONDS = 1.0
REWRITE_SECONDS = 10.0
GATHER_SECONDS = 1.25 * STEP_SECONDS
"""Every input ends its minute of levels within a step, so one write can serve them all."""
REPLAY_BATCH = 100
"""A replay's progress is written this often, so a crash repeats about this many events at most."""
CLOSE_SECONDS = 10.0
T = TypeVar("T")


class Journal:
    """Safe from any thread.

    A change of scene, and an event for a broker, is written at once. Everything else waits for
    the next write, which comes within `BATCH_SECONDS`.
    """

    def __init__(
        self, state_dir: Path, settings: HistorySettings, max_events: int = MAX_EVENTS
    ) -> None:
        self.history = History(state_dir, self._unwritten, self._repair)
        """Includes what is not written yet."""
        self.history.enabled = settings.enabled
        self._keeper, self._max_events = Keeper(state_dir, settings), max_events
        self._recorders: dict[str, Recorder] = {}
        self._changed = threading.Condition()
        self._notes: dict[tuple[str, int, str], Note] = {}
        self._in_hand: list[Note] = []
        self._held: list[Row] = []
        self._jobs: list[tuple[Callable[[], Any], Future[Any]]] = []
        self._write_at = self._read_at = math.inf
        self._prune_at = self._started = time.monotonic()
        self._acknowledged = 0
        self._closed = False
        self._submit(self._keeper.open)
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        return self._keeper.problem

    def input(self, key: str, name: str, deliver: bool) -> Recorder:
        """An input's output. `key` stays when the input is renamed, and has the same outbox.

        The key "" takes over an outbox of format 1.
        """
        with self._changed:
            known = self._recorders.get(key)
            outbox = known.outbox if known else Outbox(self._on_progress, self._max_events)
            self._recorders[key] = recorder = Recorder(key, outbox, deliver, self._on_note)
            self.history.names = {**self.history.names, key: name}
            self._submit(lambda: self._attach(key, name, outbox))
        return recorder

    def configure(self, settings: HistorySettings) -> None:
        def apply() -> None:
            self._write()
            self._keeper.settings, self._prune_at = settings, time.monotonic()

        self.history.enabled = settings.enabled
        self._submit(apply)

    def sync(self) -> None:
        """Wait until all that was taken is on the disk, or `problem` says why it is not."""
        self._submit(self._write).result()

    def erase(self, name: str | None = None) -> int:
        """Erase one input's history, or all. Returns how many of its events wait for a broker."""

        def erase() -> int:
            for key, known in self.history.names.items():
                if name in (None, known):
                    self._recorders[key].break_span()
            self._write()
            try:
                return self._keeper.erase(name)
            finally:
                self._held = self._keeper.unwritten()

        return self._submit(erase).result()

    def close(self) -> None:
        """Write what is left. Close the publishers first, so that their progress is stored."""
        with self._changed:
            if not self._closed:
                self._submit(self._write)
                self._closed = True
        self._thread.join(CLOSE_SECONDS)

    def _submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            if self._closed:
                future.set_exception(EdgedError("the daemon is stopping."))
            else:
                self._jobs.append((job, future))
                self._changed.notify()
        return future

    def _on_note(self, note: Note) -> None:
        is_history = self._keeper.settings.enabled and not isinstance(note.message, SceneEvent)
        if not (note.deliver or is_history):
            return
        with self._changed:
            delay = 0.0 if note.urgent else self._batch_seconds()
            if note.urgent and isinstance(note.message, Levels) and len(self._recorders) > 1:
                delay = GATHER_SECONDS
            self._notes[note.key, note.id, note.message.time] = note
            self._write_within(delay)

    def _on_progress(self) -> None:
        with self._changed:
            self._acknowledged += 1
            is_many = self._acknowledged >= REPLAY_BATCH
            self._write_within(0.0 if is_many else self._batch_seconds())
            queues = (q for one in self._recorders.values() for q in one.outbox.queues.values())
            if self._read_at == math.inf and any(queue.wants_more for queue in queues):
                self._read_at = time.monotonic()
                self._changed.notify()

    def _batch_seconds(self) -> float:
        """Batches start short, so that a daemon that keeps being killed still has a history."""
        return min(max(time.monotonic() - self._started, FIRST_BATCH_SECONDS), BATCH_SECONDS)

    def _write_within(self, seconds: float) -> None:
        if (due := time.monotonic() + seconds) < self._write_at:
            self._write_at = due
            self._changed.notify()

    def _repair(self) -> None:
        self._submit(self._keeper.check).result()

    def _unwritten(self) -> list[Row]:
        with self._changed:
            notes, held = [*self._in_hand, *self._notes.values()], self._held
        if not self._keeper.settings.enabled:
            return held
        return held + [history_row(n) for n in notes if not isinstance(n.message, SceneEvent)]

    def _run(self) -> None:
        while True:
            with self._changed:
                while not self._jobs and (pause := self._next_due() - time.monotonic()) > 0:
                    if self._closed:
                        return
                    self._changed.wait(pause)
                if self._closed and not self._jobs:
                    return
                job, future = self._jobs.pop(0) if self._jobs else (self._do_what_is_due, Future())
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
                if not isinstance(error, EdgedError):
                    log.exception("the journal failed")

    def _next_due(self) -> float:
        return min(self._write_at, self._read_at, self._prune_at)

    def _do_what_is_due(self) -> None:
        now = time.monotonic()
        if now >= self._write_at:
            self._write()
        elif now >= self._read_at:
            self._read_ahead()
        else:
            self._prune_at = now + PRUNE_SECONDS
            self._keeper.prune(time.time())

    def _attach(self, key: str, name: str, outbox: Outbox) -> None:
        try:
            self._keeper.attach(key, name, outbox)
        finally:
            outbox.loading = False
        self._read_ahead()
        outbox.on_ready()

    def _write(self) -> None:
        with self._changed:
            # The notes of an input that is still to be attached wait for that.
            ready = [at for at, note in self._notes.items() if note.key in self._keeper.ledgers]
            self._in_hand = [self._notes.pop(at) for at in ready]
            self._write_at = time.monotonic() if self._notes else math.inf
            self._acknowledged = 0
        self._keeper.add(self._in_hand)
        disk_failed = not self._keeper.write()
        self._read_ahead()
        held, is_written = self._keeper.unwritten(), self._keeper.is_written
        with self._changed:
            self._in_hand, self._held = [], held
            if not is_written:
                self._write_within(REWRITE_SECONDS if disk_failed else self._batch_seconds())

    def _read_ahead(self) -> None:
        with self._changed:
            self._read_at = math.inf
        if not self._keeper.read_ahead():
            with self._changed:
                self._read_at = time.monotonic() + REREAD_SECONDS
