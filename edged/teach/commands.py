"""The arguments of the teaching commands, which are the same on the socket, the page and MQTT."""

from typing import Any

import msgspec

from edged.errors import UsageError

MIN_SECONDS, DEFAULT_SECONDS, MAX_SECONDS = 2, 30, 3600


class Nothing(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Correct(Nothing, frozen=True):
    label: str


class Teach(Correct, frozen=True):
    seconds: float = DEFAULT_SECONDS

    def __post_init__(self) -> None:
        if not MIN_SECONDS <= self.seconds <= MAX_SECONDS:
            raise UsageError(
                f"a lesson lasts {MIN_SECONDS} to {MAX_SECONDS} seconds, not {self.seconds:g}."
            )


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


def parse(command: str, arguments: dict[str, Any]) -> Nothing:
    """Numbers may come as text, as they do from Home Assistant's templates."""
    try:
        return msgspec.convert(arguments, COMMANDS[command], strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"{command}: {error}") from error
