"""Copies of the newest models that worked, to fall back on."""

import contextlib
import re
from pathlib import Path
from urllib.parse import quote, unquote

from edged.base.files import write_atomically
from edged.errors import EdgedError
from edged.model.file import Model

_FILE = re.compile(r"(?P<number>\d+)-(?P<name>.*)\.onnx")
_MAX_NAME_LETTERS = 200


class Shelf:
    """A folder of up to `size` files named NUMBER-NAME.onnx. The highest number is the newest."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size = folder, size

    def load(self) -> tuple[Model | None, bool]:
        """The newest model that works here, and whether a newer one does not."""
        files = self._files()
        for position, (_, name, path) in enumerate(files):
            with contextlib.suppress(EdgedError, OSError):
                return Model.shared(path.read_bytes(), name), position > 0
        return None, bool(files)

    def put(self, content: bytes, name: str) -> None:
        """Writes nothing if this is the newest already."""
        files, number = self._files(), 0
        if files:
            number, newest_name, newest = files[0]
            if newest_name == name and newest.read_bytes() == content:
                return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        safe_name = quote(name, safe="", errors="replace")[:_MAX_NAME_LETTERS]
        write_atomically(self._folder / f"{number + 1}-{safe_name}.onnx", content)
        self._keep_only(self._size)

    def clear(self) -> None:
        self._keep_only(0)

    def _keep_only(self, count: int) -> None:
        oldest_first = [path for _, _, path in reversed(self._files()[count:])]
        for path in [*oldest_first, *self._folder.glob(".*.partial")]:
            path.unlink(missing_ok=True)

    def _files(self) -> list[tuple[int, str, Path]]:
        """Newest first."""
        found = ((_FILE.fullmatch(path.name), path) for path in self._folder.glob("*.onnx"))
        files = [(int(m["number"]), unquote(m["name"]), path) for m, path in found if m]
        return sorted(files, reverse=True)
