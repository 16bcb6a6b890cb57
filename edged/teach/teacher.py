"""Teaching in the running daemon: the one implementation behind the CLI, the page and MQTT.

All of its state belongs to a thread of its own. Other threads queue work for it, and read the
snapshots `status`, `problem` and `sounds`. So audio never waits for the disk or for a model.
"""

import contextlib
import logging
import math
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from edged.analysers.scene.decision import Verdict
from edged.analysers.sounds.taught import TaughtSound
from edged.base.messages import Teaching
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.features.pipeline import Step
from edged.model.store import ModelStore
from edged.plugin import Plugin
from edged.teach import commands
from edged.teach.memory import give_back_memory
from edged.teach.moment import Moment
from edged.teach.notices import describe
from edged.teach.school import School
from edged.teach.settings import UnnamedSettings

log = logging.getLogger(__name__)

QUEUED_STEPS = 16
BATCH_STEPS = 15
"""While no audio is needed, steps are handed over in batches, which saves waking the thread."""
_STEPS_TO_SETTLE = 5
"""By then the station has let go of an old model, and its memory can be given back."""

T = TypeVar("T")


class Teacher:
    """Safe on any thread. `on_change` is called when a snapshot or the running model changes."""

    def __init__(
        self, state_dir: Path, models: ModelStore, on_change: Callable[[], object] = lambda: None
    ) -> None:
        self.commands = {name: partial(self._command, name) for name in commands.COMMANDS}
        self.status = Teaching()
        self.problem: str | None = None
        self.sounds: tuple[TaughtSound, ...] = ()
        self._state_dir, self._models, self._on_change = state_dir, models, on_change
        self._thread = ThreadPoolExecutor(1, "teacher")
        self._room = threading.Semaphore(QUEUED_STEPS)
        self._dropped_seconds = 0.0
        self._needs_audio = True
        self._batch: list[Moment] = []
        self._batch_lock = threading.Lock()
        self._school: School | None = None
        self._told: object = None
        self._steps_since_news = 0

    def configure(self, numerics: Numerics, unnamed: UnnamedSettings) -> None:
        """The first call waits while the store is opened. A store that failed is tried again."""
        is_open = self._school is not None
        done = self._submit(lambda: self._configure(numerics, unnamed))
        if not is_open:
            done.result()

    def hear(
        self,
        step: Step,
        plugins: Mapping[str, Plugin],
        verdict: Verdict | None,
        at: float,
        ended: float = math.inf,
        wait: bool = False,
    ) -> None:
        """Queue a live step, whose `plugins` are under the keys that it uses.

        It ended `at` that Unix time, and at the monotonic time `ended`. If the queue is full the
        step is dropped, unless the source can `wait`.
        """
        moment = Moment.of(step, plugins, verdict, at, ended, keep_audio=self._needs_audio)
        due = moment.has_audio or len(self._batch) + 1 >= BATCH_STEPS
        if due and not self._room.acquire(blocking=wait):
            self._dropped_seconds += moment.seconds
            return
        if self._dropped_seconds:
            self.gap(self._dropped_seconds)
        with self._batch_lock:
            self._batch.append(moment)
        if due:
            self._later(self._room.release)

    def gap(self, dropped_seconds: float = 0.0) -> None:
        """The next step will not follow on from the last. A lesson outlasts only a drop."""
        self._dropped_seconds = 0.0
        self._later(lambda: self._school.gap(dropped_seconds) if self._school else None)

    def close(self) -> None:
        """Waits until a running lesson has been kept."""
        self._later(self._close)
        self._thread.shutdown()

    def _command(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        request = commands.parse(name, arguments)
        return self._submit(lambda: self._obey(name, request)).result()

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        """The steps that came before `work` are heard before it."""
        with self._batch_lock:
            moments, self._batch = self._batch, []
            try:
                return self._thread.submit(self._run, moments, work)
            except RuntimeError:
                raise EdgedError("this input has stopped.") from None

    def _later(self, work: Callable[[], None]) -> None:
        """For work that nobody waits on. After `close` it is dropped."""
        with contextlib.suppress(EdgedError):
            self._submit(work).add_done_callback(_log_failure)

    def _run(self, moments: list[Moment], work: Callable[[], T]) -> T:
        try:
            self._hear(moments)
            return work()
        finally:
            self._publish()

    def _configure(self, numerics: Numerics, unnamed: UnnamedSettings) -> None:
        try:
            self._school = self._school or School(self._state_dir, self._models, self._later)
            self._school.configure(numerics, unnamed)
        except (EdgedError, OSError) as error:
            self.problem = describe(error)
            self.status = Teaching(message=self.problem, ok=False)
            log.warning("%s", self.problem)

    def _hear(self, moments: list[Moment]) -> None:
        try:
            while moments and self._school:
                self._school.hear(moments.pop(0))
                self._steps_since_news += 1
                if self._steps_since_news == _STEPS_TO_SETTLE:
                    give_back_memory()
        except Exception:  # a plugin may raise anything, and the work that follows must be done
            log.exception("teaching failed")

    def _obey(self, name: str, request: commands.Nothing) -> dict[str, Any]:
        if self._school is None:
            raise EdgedError(f"{self.problem or 'Teaching is starting.'} Then reload the daemon.")
        return self._school.obey(name, request)

    def _close(self) -> None:
        if self._school:
            self._school.close()

    def _publish(self) -> None:
        """Whatever changes a snapshot also leaves a notice, or changes the model."""
        school = self._school
        if school is None:
            return
        self._needs_audio = school.needs_audio
        school.notices.save()
        news = school.notices.last_number, self._models.current
        if news != self._told:
            self._told, self._steps_since_news = news, 0
            self.status, self.problem = school.status(), school.problem()
            self.sounds = school.sounds()
            self._on_change()


def _log_failure(done: Future[None]) -> None:
    if error := done.exception():
        log.error("teaching failed", exc_info=error)
