"""What the layouts and file names of public data sets tell, beyond their tables."""

import os
import re
from dataclasses import replace
from pathlib import Path

from edged.train.manifest import Entry, read_manifest
from edged.train.tables import read_text

_METADATA = ("meta/esc50.csv", "esc50.csv", "metadata/UrbanSound8K.csv", "UrbanSound8K.csv")
_URBAN_FOLD = re.compile(r"fold(\d+)")
_URBAN_NAME = re.compile(r"(\d+)-(\d)-\d+-\d+")
_URBAN_CLASSES = (
    *("air_conditioner", "car_horn", "children_playing", "dog_bark", "drilling"),
    *("engine_idling", "gun_shot", "jackhammer", "siren", "street_music"),
)
_RECORDING_IN_NAME = (
    re.compile(r"([ab]\d{3})_\d+_\d+"),  # TUT: recording_start_end
    re.compile(r"[a-z_]+-([a-z]+-\d+)-\d+(?:-\d+)?-[a-z]\d?"),  # TAU: scene-city-place-part-device
    re.compile(r"[1-5]-(\d+)-[A-Z]-\d{1,2}"),  # ESC-50: fold-recording-take-class
)


def read_set(folder: Path) -> list[Entry]:
    """ESC-50 or UrbanSound8K, from its own folder, its `audio`, or a fold of that. Else nothing."""
    root = folder
    for level in (_URBAN_FOLD, re.compile("audio")):
        if level.fullmatch(root.resolve().name):
            root = Path(os.path.normpath(root / ".."))
    for name in _METADATA:
        if (root / name).is_file():
            entries, inside = read_manifest(root / name), folder.resolve()
            return [e for e in entries if root == folder or inside in e.path.resolve().parents]
    return []


def urban_sound_by_name(paths: list[Path]) -> list[Entry]:
    """UrbanSound8K without its table: foldN/recording-class-occurrence-slice.wav. Else nothing."""
    entries = []
    for path in paths:
        fold = _URBAN_FOLD.fullmatch(path.absolute().parent.name)
        name = _URBAN_NAME.fullmatch(path.stem)
        if not (fold and name):
            return []
        entries.append(Entry(path, _URBAN_CLASSES[int(name[2])], name[1], fold[1]))
    return entries


def with_named_group(entry: Entry) -> Entry:
    """An entry with no group takes the recording that its file's name tells, if any."""
    for pattern in () if entry.group else _RECORDING_IN_NAME:
        if name := pattern.fullmatch(entry.path.stem):
            return replace(entry, group=name[1])
    return entry


def with_dcase_folds(folder: Path, entries: list[Entry]) -> list[Entry]:
    """Take the folds of a DCASE set's evaluation_setup, if they share out all its files."""
    lists = sorted(folder.glob("evaluation_setup/fold*_evaluate.*"))
    folds = {
        folder / line.split("\t")[0]: file.stem.removeprefix("fold").removesuffix("_evaluate")
        for file in lists
        for line in read_text(file).splitlines()
    }
    if len(lists) < 2 or entries[0].fold or any(entry.path not in folds for entry in entries):
        return entries
    return [replace(entry, fold=folds[entry.path]) for entry in entries]
