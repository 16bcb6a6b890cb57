"""The arguments of the teaching commands, which are the same on the socket, the page and MQTT."""

from typing import Annotated

import msgspec

from edged.errors import UsageError
from edged.pipeline import STEP_SECONDS

DEFAULT_SECONDS, MAX_SECONDS = 30, 3600


class Nothing(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Correct(Nothing, frozen=True):
    label: str


class Teach(Correct, frozen=True):
    seconds: Annotated[float, msgspec.Meta(ge=STEP_SECONDS, le=MAX_SECONDS)] = DEFAULT_SECONDS


class Selection(Nothing, frozen=True):
    """All examples of a label, or one by its number."""

    label: str | None = None
    example: int | None = None

    def __post_init__(self) -> None:
        if (self.label is None) == (self.example is None):
            raise UsageError("name either a label or an example's number.")


class Rename(Selection, frozen=True, kw_only=True):
    to: str


COMMANDS: dict[str, type[Nothing]] = {
    "teach": Teach,
    "correct": Correct,
    "cancel": Nothing,
    "examples": Nothing,
    "rename": Rename,
    "forget": Selection,
    "undo": Nothing,
    "adopt": Nothing,
    "train": Nothing,
}
