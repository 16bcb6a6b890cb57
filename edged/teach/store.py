"""The folder of taught examples. `docs/teaching.md` describes each file.

An example exists for as long as its file does, and only `forget` deletes that. A change to several
examples takes effect when the index is replaced, and their files then catch up. So a crash leaves
all of a change or none, and a lost or older index loses nothing.
"""

import contextlib
import shutil
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from edged.base.files import write_atomically
from edged.errors import EdgedError
from edged.model.taught import FOLDER
from edged.teach.example import (
    EXAMPLE_NAME,
    UNREADABLE,
    Example,
    ExampleState,
    Features,
    Kind,
    file_name,
    pack,
    unpack,
)
from edged.teach.index import READY_SECONDS, Index, read_index
from edged.teach.recovery import Recovery

__all__ = ["EXAMPLE_NAME", "FOLDER", "INDEX", "READY_SECONDS", "Example", "Features", "Store"]

INDEX = "index.json"
DAMAGED_INDEX = "index.damaged.txt"
MAX_BYTES = 32 << 20
MAX_EXAMPLES = 1000
MAX_LABELS = 50
_SPARE_DISK_BYTES = 1 << 20
"""Beside an example, the disk must take the index and a model."""

T = TypeVar("T")


class Store:
    """One writer at a time: the daemon that holds the state folder. Opening writes nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written = read_index(folder / INDEX)
        self._behind: set[int] = set()
        """The examples whose files lack their newest label or state."""
        listed = {e.id: e for e in self._written.examples} if self._written else {}
        names = (EXAMPLE_NAME.fullmatch(path.name) for path in folder.glob("example-*"))
        numbers = sorted(int(name[1]) for name in names if name)
        recovery = Recovery(folder / INDEX)
        examples = tuple(self._find(number, listed.get(number), recovery) for number in numbers)
        last = max([self._written.last_example if self._written else 0, *numbers])
        self.index = Index(examples, last)
        self.rebuilt = bool(numbers) and not listed.keys() >= set(numbers)
        """Whether the index was lost, damaged or older than the examples."""
        self.missing = [example for example in listed.values() if example.id not in numbers]

    def features(self, example: Example) -> Features:
        return self.read(example, Features)

    def read(self, example: Example, kind: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(self._content(example), type=kind)
        except UNREADABLE as error:
            raise EdgedError(
                f"{self._path(example.id)} is damaged or cannot be read. Restore it from a copy, "
                f"or forget example {example.id}."
            ) from error

    def packed(self, example: Example) -> bytes:
        """The example's file as it is once it has caught up."""
        try:
            return pack(example, self._content(example))
        except UNREADABLE as error:
            raise EdgedError(f"example {example.id} is damaged or cannot be read.") from error

    def used_bytes(self) -> int:
        return sum(example.bytes for example in self.index.examples)

    def check_limits(self, label: str, size: int, count: int = 1) -> None:
        """Refuse `count` examples of `size` bytes in all past a limit. Nothing is ever evicted."""
        labels = {label, *self.index.seconds("scene"), *self.index.seconds("sound")}
        for needed, limit, what in (
            (self.used_bytes() + size, MAX_BYTES, f"{MAX_BYTES / 2**20:g} MB"),
            (len(self.index.examples) + count, MAX_EXAMPLES, f"{MAX_EXAMPLES} examples"),
            (len(labels), MAX_LABELS, f"{MAX_LABELS} labels"),
        ):
            if needed > limit:
                raise EdgedError(
                    f"the store of examples would pass its limit of {what}. Nothing was removed: "
                    "forget some examples to make room."
                )

    def check_disk(self, size: int) -> None:
        self._make_folder()
        if shutil.disk_usage(self.folder).free < size + _SPARE_DISK_BYTES:
            raise EdgedError(
                "the disk is full, so the example could not be kept. Free some space, or forget "
                "some examples."
            )

    def skip_numbers(self, used: Collection[int]) -> None:
        """Never give out these numbers, which a model may know from forgotten examples."""
        self.index = replace(self.index, last_example=max([self.index.last_example, *used]))

    def add(self, label: str, content: bytes, seconds: float, kind: Kind = "scene") -> Example:
        self._make_folder()
        number, now = self.index.last_example + 1, datetime.now(UTC).replace(microsecond=0)
        example = Example(number, label, now, float(seconds), len(content), kind)
        write_atomically(self._path(number), pack(example, content))
        self.index = Index((*self.index.examples, example), number)
        self.catch_up()
        return example

    def change(self, changed: Sequence[Example]) -> None:
        """Give examples other labels or states, all at once."""
        newer = {e.id: replace(e, revision=e.revision + 1) for e in changed}
        index = replace(self.index, examples=tuple(newer.get(e.id, e) for e in self.index.examples))
        self._write(index)
        self.index = index
        self._behind |= newer.keys()
        self.catch_up()

    def forget(self, examples: Sequence[Example]) -> None:
        """Delete for good. This needs no room on the disk."""
        for example in examples:
            self._path(example.id).unlink(missing_ok=True)
            kept = tuple(e for e in self.index.examples if e.id != example.id)
            self.index = replace(self.index, examples=kept)
        self.catch_up()

    def catch_up(self) -> None:
        """Bring the files in line with `index`. What a full disk prevents is tried next time."""
        for example in self.index.examples:
            if example.id in self._behind and example.state in ("active", "undone"):
                with contextlib.suppress(OSError, EdgedError):
                    write_atomically(self._path(example.id), self.packed(example))
                    self._behind.discard(example.id)
        if self.index != (self._written or Index((), 0)):
            with contextlib.suppress(OSError):
                self._write(self.index)

    def sweep(self) -> None:
        """Delete the unfinished files that a crash left."""
        for pattern in (".*.partial", "training-*"):
            for path in self.folder.glob(pattern):
                with contextlib.suppress(OSError):
                    path.unlink()

    def _find(self, number: int, listed: Example | None, recovery: Recovery) -> Example:
        """The example in a file, with whatever newer facts the index has `listed` for it."""
        path = self._path(number)
        try:
            own, content = unpack(path.read_bytes())
        except UNREADABLE:
            return replace(listed or self._unlabelled(number, 0.0), state="damaged")
        if own and not (listed and listed.time == own.time and listed.revision > own.revision):
            return replace(own, id=number)
        self._behind.add(number)
        if own and listed:
            return replace(listed, state="active") if listed.state == "damaged" else listed
        features = msgspec.msgpack.decode(content, type=Features)
        example = replace(self._unlabelled(number, features.rows[-1].end), bytes=len(content))
        if listed and listed.label == example.label:  # no label was found last time either
            return example
        if listed:
            state: ExampleState = "undone" if listed.state == "undone" else "active"
            return replace(listed, seconds=example.seconds, bytes=example.bytes, state=state)
        label = recovery.label(number, features)
        return replace(example, label=label, state="active") if label else example

    def _unlabelled(self, number: int, seconds: float) -> Example:
        status = self._path(number).lstat()
        time = datetime.fromtimestamp(int(status.st_mtime), UTC)
        label = f"example {number}"
        return Example(number, label, time, seconds, status.st_size, state="unlabelled")

    def _write(self, index: Index) -> None:
        path = self.folder / INDEX
        is_unreadable = self._written is None and path.exists()
        if is_unreadable and any(example.state == "unlabelled" for example in index.examples):
            shutil.copyfile(path, self.folder / DAMAGED_INDEX)  # a person may read more in it
        write_atomically(path, index.encode())
        self._written = index

    def _content(self, example: Example) -> bytes:
        return unpack(self._path(example.id).read_bytes())[1]

    def _make_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _path(self, number: int) -> Path:
        return self.folder / file_name(number)
