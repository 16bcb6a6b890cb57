"""A line on standard output for each change of scene."""

import os
from contextlib import suppress

import msgspec

from edged.base.messages import Message, State
from edged.base.text import scene_note

_STDOUT = 1


class Terminal:
    """`name` goes at the end of each line, where several inputs share the terminal.

    If it is the `only_output`, a reader that has gone away ends the run, as in a shell pipeline.
    Otherwise a closed or full output stops nothing, and systemd's journal is spared.
    """

    def __init__(self, name: str | None, *, only_output: bool) -> None:
        self._suffix = f"  [{name}]" if name else ""
        self._only_output = only_output
        self._quiet = not only_output and _is_systemd_journal()
        self._scene: str | None = None

    def take(self, message: Message) -> None:
        if isinstance(message, State) and message.scene != self._scene:
            self._scene = message.scene
            note = scene_note(msgspec.structs.asdict(message))
            self._print(f"{message.time}  {message.scene}  ({note}){self._suffix}")

    def close(self) -> None:
        pass

    def _print(self, line: str) -> None:
        if self._quiet:
            return
        try:
            os.write(_STDOUT, f"{line}\n".encode(errors="replace"))
        except OSError as error:
            if isinstance(error, BrokenPipeError) and self._only_output:
                raise


def _is_systemd_journal() -> bool:
    with suppress(OSError):
        stream = os.fstat(_STDOUT)
        return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    return False
