"""Files that a command is asked to write."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from edged.errors import EdgedError, UsageError


def check_output(path: Path, *suffixes: str) -> None:
    """Make sure, before long work, that `path` can be written.

    A file that exists is replaced only if it has one of `suffixes`, so that a slip of the hand
    does not cost a recording or a manifest.
    """
    if path.is_dir():
        raise UsageError(f"{path}: it is a folder. Name a file, such as result{suffixes[0]}.")
    if path.exists() and path.suffix.lower() not in suffixes:
        raise UsageError(f"{path}: it would be overwritten. Name a {suffixes[0]} file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise EdgedError(
            f"{path}: cannot write there: {error.strerror}. Choose another."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, for output too large to hold.

    Its name is always the same, so what a killed run leaves is replaced by the next.
    """
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
