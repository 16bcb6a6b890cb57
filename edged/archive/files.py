"""Find the recordings in files and folders."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from edged.base.text import printable
from edged.errors import EdgedError

_SUFFIXES = re.compile(
    r"\.(3gp|aac|ac3|aif[cf]?|amr|ape|au|bwf|caf|flac|m4[ab]|mk[av]|mov|mp[234]|og[ag]|opus|rf64"
    r"|w64|wave?|webm|wma|wv)",
    re.IGNORECASE,
)
HOUSEKEEPING = (".", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir")
"""How the names begin that operating systems leave on a card, such as `._take.wav`."""


def is_audio(path: str | Path) -> bool:
    return bool(_SUFFIXES.fullmatch(os.path.splitext(path)[1]))  # noqa: PTH122


def find_recordings(paths: Iterable[str | Path]) -> list[str]:
    """Files as they are named, and for a folder the audio files anywhere under it, by name.

    A folder does not repeat a file. What cannot be read is kept, to be reported as a bad file.
    """
    names = [os.fspath(path) for path in paths]
    folders = set(filter(os.path.isdir, names))
    seen = {os.path.realpath(name) for name in names if name not in folders}
    found: list[str] = []
    for name in names:
        found += _walk(name, os.path.realpath(name), seen) if name in folders else [name]
    if not found:
        where = printable(", ".join(names))
        raise EdgedError(f"{where}: no audio files, such as WAV, FLAC or MP3. Check the path.")
    return found


def _walk(folder: str, real_folder: str, seen: set[str]) -> Iterator[str]:
    if real_folder in seen:
        return
    seen.add(real_folder)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    for entry in entries:
        if entry.name.startswith(HOUSEKEEPING):
            continue
        real = os.path.realpath(entry) if entry.is_symlink() else f"{real_folder}/{entry.name}"
        if os.path.isdir(entry):  # noqa: PTH112
            yield from _walk(entry.path, real, seen)
        elif is_audio(entry.name) and real not in seen:
            seen.add(real)
            yield entry.path
