"""Keep each unnamed scene's number, and the user's word on it, from one grouping to the next."""

import contextlib
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec

from edged.base.files import write_atomically
from edged.teach.example import UNREADABLE

FILE = "scenes.json"
FORMAT = 1
_ANCHORS = 100


class _Scene(msgspec.Struct):
    anchors: list[int]
    """The keys of some of its summaries. The group that has most of them is this scene."""
    dismissed: bool = False
    example: int | None = None
    """The first example that naming it made."""


class _File(msgspec.Struct):
    format: int = FORMAT
    last_number: int = 0
    scenes: dict[int, _Scene] = {}


class Numbers:
    def __init__(self, folder: Path) -> None:
        self._path, self._file = folder / FILE, _File()
        with contextlib.suppress(*UNREADABLE):
            self._file = msgspec.json.decode(self._path.read_bytes(), type=_File)

    @property
    def any_dismissed(self) -> bool:
        return any(scene.dismissed for scene in self._file.scenes.values())

    def is_open(self, number: int, undone_examples: Collection[int]) -> bool:
        scene = self._file.scenes[number]
        return not scene.dismissed and (scene.example is None or scene.example in undone_examples)

    def match(self, groups: Sequence[Sequence[int]]) -> list[int]:
        """A number for each group of keys. Scenes that no group continues are dropped."""
        before = self._file.scenes
        group_of = {key: index for index, keys in enumerate(groups) for key in keys}
        overlaps = Counter(
            (number, group_of[key])
            for number, scene in before.items()
            for key in scene.anchors
            if key in group_of
        )
        continued: dict[int, int] = {}
        for (number, index), _ in overlaps.most_common():
            if index not in continued and number not in continued.values():
                continued[index] = number
        scenes = {}
        for index, keys in enumerate(groups):
            anchors = list(keys[:: -(len(keys) // _ANCHORS + 1)])
            if index in continued:
                number = continued[index]
                scenes[number] = msgspec.structs.replace(before[number], anchors=anchors)
            else:
                self._file.last_number += 1
                scenes[self._file.last_number] = _Scene(anchors)
        if scenes != before:
            self._file.scenes = scenes
            self._save()
        return list(scenes)

    def mark_named(self, number: int, example: int) -> None:
        self._file.scenes[number].example = example
        self._save()

    def toggle_dismissed(self, number: int) -> None:
        if scene := self._file.scenes.get(number):
            scene.dismissed = not scene.dismissed
            self._save()

    def _save(self) -> None:
        """On a full disk it all holds until the daemon stops."""
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path, msgspec.json.encode(self._file))
