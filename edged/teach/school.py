"""One input's teaching, put together, with a method for each command. It is for one thread."""

import contextlib
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from edged.analysers.sounds.taught import TaughtSound
from edged.base.messages import Teaching
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.model.store import ModelStore
from edged.teach import commands, listing
from edged.teach.classroom import Classroom
from edged.teach.coach import Coach, fair_accuracy
from edged.teach.index import Index
from edged.teach.lesson import Lesson
from edged.teach.library import Library, Unconfirmed
from edged.teach.moment import Moment
from edged.teach.notices import Action, Notices, describe
from edged.teach.settings import UnnamedSettings
from edged.teach.sound import taught_sounds
from edged.teach.store import FOLDER, INDEX, Store
from edged.teach.training import NoTrainer
from edged.teach.unnamed.scenes import UnnamedScenes

DOUBLE_TAP_SECONDS = 3.0

Reply = dict[str, Any]


class School:
    """`later` runs a function on that thread."""

    def __init__(
        self, state_dir: Path, models: ModelStore, later: Callable[[Callable[[], None]], object]
    ) -> None:
        self._models, self._store = models, Store(state_dir / FOLDER)
        self.notices = Notices(self._store.folder)
        self._coach = Coach(self._store, models, self.notices, later)
        self._library = Library(self._store, models, self.notices, self._coach)
        self._classroom = Classroom(self._store, self._library, self.notices, later)
        self._unnamed = UnnamedScenes(state_dir, self._store, models, self._library, self.notices)
        self._last_done: tuple[str, commands.Nothing, float, Reply] | None = None
        self._followed: tuple[int, weakref.ref[Lesson], str] | None = None
        """The action that last renamed a running lesson, the lesson, and its label before."""
        self._actions: dict[str, Callable[[Any], object]] = {
            "teach": self._classroom.teach,
            "correct": self._classroom.correct,
            "cancel": self._classroom.cancel,
            "rename": self._rename,
            "forget": self._forget,
            "undo": self._undo,
            "restore": self._library.restore,
            "adopt": self._library.adopt,
            "train": self._train,
            "name": self._unnamed.name,
            "dismiss": self._unnamed.dismiss,
            "label_span": self._unnamed.label_span,
            "erase_unnamed": self._unnamed.erase,
        }
        self._queries: dict[str, Callable[[Any], Reply]] = {
            "examples": self._examples,
            "unnamed": self._unnamed.listing,
            "export": lambda request: listing.export(self._store, request),
        }
        self._repair()

    def configure(self, numerics: Numerics, unnamed: UnnamedSettings) -> None:
        self._classroom.configure(numerics)
        self._unnamed.configure(unnamed, self._classroom.syllabus)

    def hear(self, moment: Moment) -> None:
        self._classroom.hear(moment)
        self._unnamed.hear(moment, self._classroom.syllabus)

    def gap(self, dropped_seconds: float) -> None:
        self._classroom.gap(dropped_seconds)
        self._unnamed.gap()

    def close(self) -> None:
        self._classroom.close()
        self._unnamed.close()
        self._coach.stop()

    def status(self) -> Teaching:
        running, notices = self._models.current, self.notices.all
        accuracy = fair_accuracy(running.model if running.origin == "taught" else None)
        busy = self._coach.training
        return Teaching(
            state="listening" if self._classroom.lesson else "training" if busy else "idle",
            message=notices[-1].text if notices else "",
            ok=notices[-1].ok if notices else True,
            labels=tuple(self._store.index.seconds()),
            accuracy=round(accuracy.value, 3) if accuracy else None,
            optimistic=accuracy is None if running.origin == "taught" else None,
        )

    @property
    def needs_audio(self) -> bool:
        return self._classroom.needs_audio

    def sounds(self) -> tuple[TaughtSound, ...]:
        return taught_sounds(self._store)

    def problem(self) -> str | None:
        return " ".join(filter(None, [self._library.problem, self._classroom.problem])) or None

    def obey(self, name: str, request: commands.Nothing) -> Reply:
        """Run a command. The second of a double tap gets the first one's reply, not an error."""
        if name in self._queries:
            reply: Reply = msgspec.to_builtins(self._queries[name](request))
            return reply
        try:
            reply = self._act(name, request)
        except Unconfirmed as question:
            text, notice = str(question), self.notices.last_number
            return {"message": text, "ok": False, "notice": notice, "hint": None, "confirm": text}
        except EdgedError:
            last = self._last_done
            if last and last[:2] == (name, request) and time.monotonic() < last[2]:
                return last[3]
            raise
        self._last_done = name, request, time.monotonic() + DOUBLE_TAP_SECONDS, reply
        return reply

    def _act(self, name: str, request: commands.Nothing) -> Reply:
        """The reply's `notice` lets a caller follow what comes of it."""
        before = self.notices.last_number
        try:
            self._actions[name](request)
        except OSError as error:
            raise EdgedError(f"{describe(error)} Nothing was changed.") from error
        news = [notice for notice in self.notices.all if notice.number > before]
        return {
            "message": " ".join(notice.text for notice in news),
            "ok": all(notice.ok for notice in news),
            "notice": self.notices.last_number,
            "hint": " ".join(notice.hint for notice in news if notice.hint) or None,
        }

    def _repair(self) -> None:
        """Migrate an older store, and finish whatever a crash interrupted."""
        self._store.sweep()
        self._library.report_on_opening()
        with self.notices.reporting():
            self._coach.start()
        if self._store.index.examples or (self._store.folder / INDEX).exists():
            with contextlib.suppress(OSError):
                # An index of format 1 holds the choice of model, so that is saved first.
                with self._models.changing() as taught:
                    taught.save()
                self._store.catch_up()

    def _examples(self, _: commands.Nothing) -> Reply:
        return listing.list_examples(self._store, self._coach) | {
            "lesson": listing.describe_lesson(self._classroom.lesson),
            "level_dbfs": self._classroom.level_dbfs,
            "notices": self.notices.all,
            "can_undo": self.notices.action is not None,
            "undo": listing.describe_undo(self.notices),
            "model": listing.describe_model(self._models),
        }

    def _rename(self, request: commands.Rename) -> None:
        """A running lesson follows its label, even if it is that label's first."""
        lesson = self._classroom.lesson
        with self._following():
            if lesson and request.label and not self._library.selects(request):
                old, new = lesson.label, self._library.label_for(request.to, lesson.kind)
                if self._classroom.follow_rename(request.label, new, lesson.kind):
                    self.notices.did(Action(what=f'renaming the lesson on "{old}" to "{new}"'))
                    self.notices.tell(f'The running lesson is now on "{new}".')
                    return
            self._library.rename(request)

    def _undo(self, request: commands.Undo) -> None:
        followed, undone = self._followed, self.notices.action_number
        with self._following():
            if (dismissed := self._library.undo(request).dismissed) is not None:
                self._unnamed.undo_dismissal(dismissed)
            lesson = self._classroom.lesson
            if lesson and followed and (followed[0], followed[1]()) == (undone, lesson):
                self._classroom.follow_rename(lesson.label, followed[2], lesson.kind)

    @contextlib.contextmanager
    def _following(self) -> Iterator[None]:
        """For an action that may rename the running lesson's label. `undo` then takes it back."""
        before, lesson = self._store.index, self._classroom.lesson
        label = lesson.label if lesson else ""
        yield
        if lesson and lesson.label == label:
            self._follow_labels(before)
        if lesson and lesson.label != label:
            self._followed = self.notices.action_number, weakref.ref(lesson), label

    def _follow_labels(self, before: Index) -> None:
        """If a label went over to another name as a whole, so does its running lesson."""
        now = {example.id: example for example in self._store.index.examples}
        for old in before.examples:
            new = now[old.id]
            if new.label != old.label and old.label not in self._store.index.seconds(old.kind):
                self._classroom.follow_rename(old.label, new.label, old.kind)

    def _forget(self, request: commands.Selection) -> None:
        self._library.forget(request)
        self._classroom.retry()

    def _train(self, _: commands.Nothing) -> None:
        try:
            self._coach.train()
        except NoTrainer as error:
            self.notices.tell("This device has no trainer installed.", ok=False, hint=str(error))
