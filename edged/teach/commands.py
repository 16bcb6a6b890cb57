"""The arguments of the teaching commands, which are the same on the socket, the page and MQTT."""

from datetime import datetime
from typing import Annotated, Any

import msgspec

from edged.errors import UsageError

MIN_SECONDS, DEFAULT_SECONDS, MAX_SECONDS = 2, 30, 3600
MAX_SOUND_SECONDS = 120
MAX_EXPORT_BYTES = 1_000_000


class Nothing(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Correct(Nothing, frozen=True):
    label: str


class Teach(Correct, frozen=True):
    seconds: float = DEFAULT_SECONDS
    sound: bool = False

    def __post_init__(self) -> None:
        longest = MAX_SOUND_SECONDS if self.sound else MAX_SECONDS
        if not MIN_SECONDS <= self.seconds <= longest:
            raise UsageError(
                f"a lesson lasts {MIN_SECONDS} to {longest} seconds, not {self.seconds:g}."
            )


class Selection(Nothing, frozen=True):
    """All examples of a label, or one by its number."""

    label: str | None = None
    example: int | None = None
    sound: bool | None = None
    """Needed only when a scene and a sound have the same name."""

    def __post_init__(self) -> None:
        if (self.label is None) == (self.example is None):
            raise UsageError("name either a label or an example's number.")


class Rename(Selection, frozen=True, kw_only=True):
    to: str
    merge: bool = True
    """If false, and `to` is a label already, the reply asks for confirmation."""


class Undo(Nothing, frozen=True):
    action: int | None = None
    """The action that the user saw offered, so that no other is undone by mistake."""


class Restore(Nothing, frozen=True):
    example: int


class Export(Nothing, frozen=True):
    """Without a name, the list of files."""

    name: str | None = None
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0
    length: Annotated[int, msgspec.Meta(ge=1, le=MAX_EXPORT_BYTES)] = 48_000


class Dismiss(Nothing, frozen=True):
    scene: int


class Name(Dismiss, frozen=True):
    label: str
    merge: bool = True


class LabelSpan(Nothing, frozen=True):
    """The times are ISO 8601 with a zone, or Unix seconds."""

    label: str
    start: Annotated[datetime, msgspec.Meta(tz=True)]
    end: Annotated[datetime, msgspec.Meta(tz=True)]

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise UsageError("a span must end after it starts.")


COMMANDS: dict[str, type[Nothing]] = {
    "teach": Teach,
    "correct": Correct,
    "cancel": Nothing,
    "examples": Nothing,
    "rename": Rename,
    "forget": Selection,
    "undo": Undo,
    "restore": Restore,
    "adopt": Nothing,
    "train": Nothing,
    "export": Export,
    "unnamed": Nothing,
    "name": Name,
    "dismiss": Dismiss,
    "label_span": LabelSpan,
    "erase_unnamed": Nothing,
}


def parse(command: str, arguments: dict[str, Any]) -> Nothing:
    """Numbers may come as text, as they do from Home Assistant's templates."""
    try:
        return msgspec.convert(arguments, COMMANDS[command], strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"{command}: {str(error).replace('`', '')}") from error
