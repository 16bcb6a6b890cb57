"""Files that a command is asked to write."""

import tempfile
from pathlib import Path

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
