"""Read DATA, in any of its forms, as a list of labelled files."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from edged.base.labels import clean_label
from edged.errors import EdgedError, UsageError
from edged.train.manifest import Entry, is_audio, read_manifest

log = logging.getLogger(__name__)

MANIFESTS = ("manifest.csv", "meta.csv", "meta.txt")
_HOUSEKEEPING = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def read_data(data: str | Path) -> list[Entry]:
    """The entries of a manifest, of a folder that holds one, or of a folder of labelled audio."""
    entries = _entries(Path(data))
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(entry.label for entry in entries):
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if spellings.setdefault(plain, label) != label:
            raise EdgedError(
                f'{data}: the labels "{spellings[plain]}" and "{label}" are nearly the same. '
                "Spell them alike if they are one scene, or more differently if they are two."
            )
    return entries


def _entries(path: Path) -> list[Entry]:
    if not path.exists():
        raise EdgedError(f"{path}: no such folder or manifest. Check the path.")
    if is_audio(path) and path.is_file():
        raise UsageError(f"{path}: DATA is a folder or a manifest, not one audio file.")
    if not path.is_dir():
        return read_manifest(path)
    files = {child.name.lower(): child for child in _children(path) if child.is_file()}
    for name in MANIFESTS:
        if name in files:
            return read_manifest(files[name])
    entries = _by_folder(path) or _by_name(path)
    if not entries:
        raise EdgedError(
            f"{path}: found no labelled audio. Put the recordings in a sub-folder per label, or "
            "list them in manifest.csv with the columns path and label."
        )
    return entries


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(_HOUSEKEEPING))


def _files(folder: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, but not round in a circle."""
    if (real := folder.resolve()) not in seen:
        for child in _children(folder):
            yield from _files(child, seen | {real}) if child.is_dir() else [child]


def _by_folder(root: Path) -> list[Entry]:
    entries, passed = [], []
    for child in _children(root):
        if not child.is_dir():
            passed.append(child)
            continue
        for path in _files(child, frozenset([root.resolve()])):
            if is_audio(path):
                entries.append(Entry(path, _label(child.name, child)))
            else:
                passed.append(path)
    if entries and passed:
        log.info(
            "Files passed over, as not audio in a label's folder: %d, such as %s.",
            len(passed),
            max(passed, key=is_audio),
        )
    return entries


def _by_name(root: Path) -> list[Entry]:
    """The layout of DCASE 2013: one folder, in which bus01.wav is labelled bus."""
    paths = [path for path in _children(root) if is_audio(path)]
    names = [re.fullmatch(r"(\D+?)[ _-]*\d+", path.stem) for path in paths]
    if not all(names) or len({name[1] for name in names if name}) < 2:
        return []
    return [Entry(p, _label(name[1], p)) for p, name in zip(paths, names, strict=True) if name]


def _label(text: str, source: Path) -> str:
    try:
        return clean_label(text)
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from error
