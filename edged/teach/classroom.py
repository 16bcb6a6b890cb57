"""Lessons and corrections: from a command, through the live audio, to the library."""

import threading
import weakref
from collections.abc import Callable

import msgspec

from edged.base.labels import label_key
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.teach import commands
from edged.teach.example import Kind
from edged.teach.lesson import Lesson, Taken
from edged.teach.library import Library
from edged.teach.moment import Moment, Syllabus
from edged.teach.notices import Notices, describe
from edged.teach.recent import Recent
from edged.teach.sound import SoundLesson
from edged.teach.store import Store

PATIENCE_SECONDS = 20.0
"""How long a lesson waits for its first audio."""
RETRY_SECONDS = 30.0
"""How often a lesson that the disk did not take is offered to it again."""
SHORTEST_CORRECTION_SECONDS = 4


class Classroom:
    """`later` runs a function on the teacher's thread."""

    def __init__(
        self,
        store: Store,
        library: Library,
        notices: Notices,
        later: Callable[[Callable[[], None]], object],
    ) -> None:
        self._store, self._library, self._notices, self._later = store, library, notices, later
        self.lesson: Lesson | None = None
        self.level_dbfs: float | None = None
        """Of the newest step, for a meter."""
        self._recent = Recent(Syllabus({}, 0, "float32"))
        self._waiting: tuple[Taken, str, str | None] | None = None
        """What the disk did not take, with its name for `undo` and the fault that ended it."""
        self._timer: threading.Timer | None = None
        if notices.lesson is not None:
            text = (
                f'The daemon died during the lesson on "{notices.lesson}". Nothing of it was kept.'
            )
            notices.tell(text, ok=False)
            notices.note_lesson(None)

    @property
    def syllabus(self) -> Syllabus:
        return self._recent.syllabus

    @property
    def needs_audio(self) -> bool:
        return self.lesson is not None or self._recent.needs_audio

    @property
    def problem(self) -> str | None:
        if self._waiting is None:
            return None
        return (
            f'The lesson on "{self._waiting[0].label}" cannot be written to the disk. It waits in '
            "memory, and is kept once there is room."
        )

    def configure(self, numerics: Numerics) -> None:
        """Also notices that the backbone was installed or removed."""
        syllabus = Syllabus.of(self._store, numerics)
        if syllabus != self.syllabus:
            self._recent = Recent(syllabus)

    def hear(self, moment: Moment) -> None:
        self.level_dbfs = round(moment.step.level_dbfs, 1) if moment.is_sound else None
        self._recent.add(moment)
        if (lesson := self.lesson) and moment.has_audio:
            try:
                lesson.hear(moment)
            except EdgedError as error:
                lesson.fault = str(error).rstrip(".")
            if lesson.over:
                self._end_lesson()

    def gap(self, dropped_seconds: float) -> None:
        """The next audio will not follow on from the last. A lesson outlasts only a drop."""
        self._recent.clear()
        self.level_dbfs = None
        if self.lesson and self.lesson.heard:
            if dropped_seconds:
                self.lesson.skip(dropped_seconds)
            else:
                self._end_lesson("the input broke off")

    def teach(self, request: commands.Teach) -> None:
        kind: Kind = "sound" if request.sound else "scene"
        label, running = self._library.label_for(request.label, kind), self.lesson
        if running and (label_key(running.label), running.kind) == (label_key(label), kind):
            self._notices.tell(f'Still listening to "{running.label}".')
            return
        self._check_free()
        self.configure(self.syllabus.numerics)
        if request.sound:
            lesson: Lesson = SoundLesson(label, request.seconds, self.syllabus.numerics)
        else:
            lesson = Lesson(label, request.seconds, self.syllabus)
        size = lesson.expected_bytes()
        self._store.check_limits(label, size)
        self._store.check_disk(size)
        self.lesson = lesson
        self._notices.note_lesson(label)
        watched = weakref.ref(lesson)  # or the timer would keep its audio for good
        self._after(PATIENCE_SECONDS, lambda: self._give_up_if_deaf(watched()))
        advice = " Make the sound about five times, with pauses." if request.sound else ""
        self._notices.tell(f'Listening to "{label}" for {lesson.seconds} s.{advice}')

    def correct(self, request: commands.Correct) -> None:
        label = self._library.label_for(request.label, "scene")
        self._check_free()
        held = self._recent.seconds
        if held < SHORTEST_CORRECTION_SECONDS:
            raise EdgedError(
                "there is nothing to correct: hardly any audio has come since the last lesson or "
                "break in the input. To relabel a lesson, rename its example."
            )
        windows = self._recent.since_the_change()
        content, seconds = msgspec.msgpack.encode(self.syllabus.features(windows)), windows[-1].end
        self._store.check_limits(label, len(content))
        remark = "That is the sound since it last changed." if seconds < held else ""
        taken = Taken(label, "scene", content, seconds, remark)
        self._keep(taken, f'the correction to "{label}"', None)

    def cancel(self, _: commands.Nothing) -> None:
        lesson = self.lesson or (self._waiting and self._waiting[0])
        if not lesson:
            raise EdgedError("there is no lesson to cancel.")
        self.lesson = self._waiting = None
        self._notices.note_lesson(None)
        self._notices.tell(
            f'Cancelled: nothing was kept of this lesson on "{lesson.label}".', ok=False
        )

    def follow_rename(self, old: str, new: str, kind: Kind) -> bool:
        """Whether a lesson on `old` is running, which then goes on as `new`."""
        lesson = self.lesson
        if not lesson or (label_key(lesson.label), lesson.kind) != (label_key(old), kind):
            return False
        lesson.label = new
        self._notices.note_lesson(new)
        return True

    def retry(self) -> None:
        if self._waiting:
            with self._notices.reporting():
                self._keep(*self._waiting)

    def close(self) -> None:
        self.retry()
        self._end_lesson("the daemon stopped")
        if self._timer:
            self._timer.cancel()

    def _check_free(self) -> None:
        self.retry()
        if self.problem:
            raise EdgedError(f"{self.problem} Free some space, or cancel it.")
        if self.lesson:
            raise EdgedError(
                f'a lesson on "{self.lesson.label}" is running. Wait for it, or cancel it.'
            )

    def _after(self, seconds: float, work: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(seconds, self._later, [work])
        self._timer.daemon = True
        self._timer.start()

    def _give_up_if_deaf(self, lesson: Lesson | None) -> None:
        if lesson and self.lesson is lesson and not lesson.heard:
            self._end_lesson("no audio came from the input")

    def _end_lesson(self, fault: str | None = None) -> None:
        lesson, self.lesson = self.lesson, None
        if lesson is None:
            return
        lesson.fault = lesson.fault or fault
        self._notices.note_lesson(None)
        try:
            self._keep(lesson.take(), f'the lesson on "{lesson.label}"', lesson.fault)
        except EdgedError as error:
            reason = str(error).rstrip(".")
            self._notices.tell(f'Nothing was kept of "{lesson.label}": {reason}.', ok=False)

    def _keep(self, taken: Taken, what: str, fault: str | None) -> None:
        was_waiting, self._waiting = self._waiting, None
        if not was_waiting:
            self._recent.clear()  # or a correction could put the same audio under a second label
        try:
            self._library.keep([taken], what, fault=fault)
        except OSError as error:
            self._waiting = taken, what, fault
            self._after(RETRY_SECONDS, self.retry)
            if not was_waiting:
                self._notices.tell(f"{describe(error)} {self.problem}", ok=False)
        self._notices.note_lesson(taken.label if self._waiting else None)
