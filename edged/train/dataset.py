"""Read DATA, in any of its forms, as a list of labelled files."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from edged.archive.files import HOUSEKEEPING, is_audio
from edged.base.labels import clean_label, label_key
from edged.errors import EdgedError, UsageError
from edged.train import annotations, public
from edged.train.manifest import Entry, read_manifest

log = logging.getLogger(__name__)

MANIFESTS = ("manifest.csv", "meta.csv", "meta.txt")
_SPLIT_NAME = re.compile(
    r"(fold|split)[ _-]?\d+|train(ing)?|test(ing)?|val(id|idation)?|dev|eval(uation)?", re.I
)


def read_data(data: str | Path) -> list[Entry]:
    """The entries of a manifest or a label file, or of a folder of labelled audio."""
    entries = [public.with_named_group(entry) for entry in _entries(Path(data))]
    refuse_twins((entry.label, str(data)) for entry in entries)
    return entries


def refuse_twins(labels: Iterable[tuple[str, str]]) -> None:
    """Each label comes with the name of its DATA."""
    spellings: dict[str, tuple[str, str]] = {}
    for label, data in dict.fromkeys(labels):
        first, first_data = spellings.setdefault(label_key(label), (label, data))
        if first != label:
            where = data if data == first_data else f"{first_data} and {data}"
            raise EdgedError(
                f'{where}: the labels "{first}" and "{label}" are nearly the same. '
                "Spell them alike if they are one scene, or more differently if they are two."
            )


def _entries(path: Path) -> list[Entry]:
    if not path.exists():
        raise EdgedError(f"{path}: no such folder or manifest. Check the path.")
    if is_audio(path) and path.is_file():
        raise UsageError(f"{path}: DATA is a folder or a manifest, not one audio file.")
    if kind := annotations.kind_of(path):
        return annotations.read_file(path, kind)
    if not path.is_dir():
        return public.with_dcase_folds(path.parent, read_manifest(path))
    named = {child.name.lower(): child for child in _children(path) if child.is_file()}
    for name in MANIFESTS:
        if name in named:
            return _entries(named[name])
    if entries := public.read_set(path) or _without_manifest(path):
        return entries
    raise EdgedError(
        f"{path}: found no labelled audio. Put the recordings in a sub-folder per label, list them "
        "in manifest.csv with the columns path and label, or mark them in Raven or Audacity."
    )


def _without_manifest(root: Path) -> list[Entry]:
    files = list(_files(root))
    audio = [path for path in files if is_audio(path)]
    if marked := annotations.read_folder(files):
        return _with_unmarked(root, marked, audio)
    if entries := public.urban_sound_by_name(audio):
        return entries
    entries = _by_folder(root, audio)
    if entries and (passed := sorted(set(files) - {entry.path for entry in entries})):
        log.info(
            "Files passed over, as not audio in a label's folder: %d, such as %s.",
            len(passed),
            max(passed, key=is_audio),
        )
    return entries or _by_name(audio)


def _with_unmarked(root: Path, marked: list[Entry], audio: list[Path]) -> list[Entry]:
    """Audio with no marks is used only if its folder bears a label that the marks use."""
    used, labels = {entry.path.resolve() for entry in marked}, {entry.label for entry in marked}
    rest = [path for path in audio if path.resolve() not in used]
    log.info("%s: the labels come from Raven or Audacity files.", root)
    folders = {path: path.relative_to(root).parts[0] for path in rest}
    if labels.intersection(folders.values()):
        return marked + _by_folder(root, rest)
    if rest:
        log.info(
            "Recordings passed over, as they have no marks: %d, such as %s.", len(rest), rest[0]
        )
    return marked


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(HOUSEKEEPING))


def _files(folder: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, but not round in a circle."""
    if (real := folder.resolve()) not in seen:
        for child in _children(folder):
            yield from _files(child, seen | {real}) if child.is_dir() else [child]


def _by_folder(root: Path, audio: list[Path]) -> list[Entry]:
    folders = {path: path.relative_to(root).parts[0] for path in audio if path.parent != root}
    names = sorted(set(folders.values()))
    if len(names) > 1 and all(map(_SPLIT_NAME.fullmatch, names)):
        raise EdgedError(
            f"{root}: the folders {names[0]} and {names[1]} are parts of a split, not labels. "
            "If each holds a folder per label, name them as DATA. If not, write a manifest."
        )
    labels = {name: _label(name, root / name) for name in names}
    return [Entry(path, labels[name]) for path, name in folders.items()]


def _by_name(paths: list[Path]) -> list[Entry]:
    """The layout of DCASE 2013: one folder, in which bus01.wav is labelled bus."""
    names = [re.fullmatch(r"(\D+?)[ _-]*\d+", path.stem) for path in paths]
    if not all(names) or len({name[1] for name in names if name}) < 2:
        return []
    return [Entry(p, _label(name[1], p)) for p, name in zip(paths, names, strict=True) if name]


def _label(text: str, source: Path) -> str:
    try:
        return clean_label(text)
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from error
