"""What came of each action, and what `undo` would do. Both outlive a restart."""

import contextlib
import logging
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeAlias

import msgspec

from edged.base.files import write_atomically
from edged.errors import EdgedError
from edged.model.taught import Adoption
from edged.teach.example import UNREADABLE, ExampleState

log = logging.getLogger(__name__)

FILE = "notices.json"
FORMAT = 1
KEPT_NOTICES = 20

Facts: TypeAlias = tuple[int, str, ExampleState]
"""An example's number, label and state."""


class Notice(msgspec.Struct, frozen=True):
    """An outcome, in words that suit the page too. `hint` adds advice for a terminal."""

    number: int
    time: datetime
    text: str
    ok: bool
    hint: str | None = None


class Action(msgspec.Struct, frozen=True, kw_only=True):
    """The user's last action, as what has to be put back to reverse it."""

    what: str
    """Such as: the lesson on "rain"."""
    examples: tuple[Facts, ...] = ()
    """The examples that it changed, as they were before."""
    adoption: Adoption | None = None
    dismissed: int | None = None
    """The unnamed scene that it dismissed."""
    undone: bool = False
    """If so, reversing it does the action again."""


class _File(msgspec.Struct):
    format: int = FORMAT
    notices: list[Notice] = []
    action: Action | None = None
    actions: int = 0
    lesson: str | None = None


class Notices:
    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self._file = _File()
        with contextlib.suppress(*UNREADABLE):
            self._file = msgspec.json.decode(self._path.read_bytes(), type=_File)
        self._unsaved = False

    @property
    def all(self) -> Sequence[Notice]:
        """Oldest first."""
        return self._file.notices

    @property
    def last_number(self) -> int:
        return self.all[-1].number if self.all else 0

    @property
    def action(self) -> Action | None:
        return self._file.action

    @property
    def action_number(self) -> int:
        return self._file.actions

    @property
    def lesson(self) -> str | None:
        """The label of a lesson that is not on the disk yet. At start-up, one that was lost."""
        return self._file.lesson

    def tell(self, text: str, *, ok: bool = True, hint: str | None = None) -> None:
        now = datetime.now(UTC).replace(microsecond=0)
        notice = Notice(self.last_number + 1, now, text, ok, hint)
        self._file.notices, self._unsaved = [*self.all, notice][-KEPT_NOTICES:], True
        # The log's limit is per calling line, so each kind of notice gets an allowance of its own.
        level = logging.INFO if ok else logging.WARNING
        log.log(level, "%s", f"{text} {hint}" if hint else text, stacklevel=2)

    def did(self, action: Action | None) -> None:
        """None is an action that cannot be undone."""
        self._file.action, self._unsaved = action, True
        self._file.actions += 1

    def note_lesson(self, label: str | None) -> None:
        self._file.lesson, self._unsaved = label, True

    def save(self) -> None:
        """On a full disk they stay in memory, and are written with the next."""
        if self._unsaved:
            self._unsaved = False
            with contextlib.suppress(OSError):
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(self._path, msgspec.json.encode(self._file))

    @contextlib.contextmanager
    def reporting(self, prefix: str = "") -> Iterator[None]:
        """For work that nobody waits on: its errors become notices, and the daemon goes on."""
        try:
            yield
        except (EdgedError, OSError) as error:
            self.tell(prefix + describe(error), ok=False)


def describe(error: EdgedError | OSError) -> str:
    return f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)


def without_commands(text: str) -> str:
    """Another part's message, less its sentences that give a command to type."""
    sentences = re.split(r"(?<=\.) (?=[A-Z`])", text)
    kept = [s for s in sentences if "`" not in s and "run: " not in s.lower()]
    return " ".join(kept) or sentences[0].replace("`", "")


def quoted(labels: Sequence[str]) -> str:
    return ", ".join(f'"{label}"' for label in labels)
