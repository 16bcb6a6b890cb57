"""The folder of taught examples and models. `docs/teaching.md` describes each file.

Examples and models are written once, and count only when `index.json` names them. Replacing the
index is therefore the one step of every change, and a crash leaves all of it or none.
"""

import hashlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from edged.base.files import write_atomically
from edged.dsp.probe import Signal
from edged.errors import EdgedError
from edged.features.pipeline import Window
from edged.features.registry import PluginRecord

FOLDER = "taught"
INDEX = "index.json"
FORMAT = 1
READY_SECONDS = 20
"""How much of a label it takes to train on it."""
MAX_BYTES = 8 << 20
MAX_EXAMPLES = 1000
MAX_LABELS = 50

T = TypeVar("T")


class Example(msgspec.Struct, frozen=True):
    """One teaching occasion."""

    id: int
    label: str
    time: datetime
    seconds: float
    bytes: int


class Choice(msgspec.Struct, frozen=True):
    """A taught model's file, and the configured model that the user has let it replace."""

    file: Annotated[str, msgspec.Meta(pattern=r"^taught-\d+\.onnx$")] | None = None
    replaces: str | None = None


class Index(msgspec.Struct, frozen=True):
    format: int = FORMAT
    examples: tuple[Example, ...] = ()
    last_example: int = 0
    last_model: int = 0
    choice: Choice = Choice()
    previous: Choice = Choice()
    trained: str = ""
    """The `fingerprint` that training last dealt with."""

    def seconds(self) -> dict[str, float]:
        """How much was taught of each label."""
        totals: dict[str, float] = {}
        for example in self.examples:
            totals[example.label] = totals.get(example.label, 0) + example.seconds
        return dict(sorted(totals.items()))

    def ready(self) -> list[Example]:
        """What to train on: the examples of labels with enough audio, if two labels have it."""
        labels = {label for label, total in self.seconds().items() if total >= READY_SECONDS}
        return [example for example in self.examples if example.label in labels and len(labels) > 1]

    def fingerprint(self) -> str:
        """Differs whenever training would be given something else. Empty if nothing is ready."""
        ready = [(example.id, example.label) for example in self.ready()]
        return hashlib.sha256(msgspec.json.encode(ready)).hexdigest()[:16] if ready else ""


class _Window(msgspec.Struct, frozen=True, array_like=True):
    end: float
    seconds: float
    signal: Signal
    summaries: dict[str, bytes]


class Features(msgspec.Struct, frozen=True):
    """The content of an example's file."""

    plugins: dict[str, PluginRecord]
    window_seconds: int
    rows: list[_Window]

    @classmethod
    def of(
        cls, windows: Sequence[Window], plugins: dict[str, PluginRecord], window_seconds: int
    ) -> "Features":
        rows = [
            _Window(
                w.end,
                w.seconds,
                w.signal,
                {name: values.astype("<f4").tobytes() for name, values in w.summaries.items()},
            )
            for w in windows
        ]
        return cls(plugins, window_seconds, rows)

    def windows(self) -> list[Window]:
        return [
            Window(
                row.end,
                row.seconds,
                row.signal,
                {name: np.frombuffer(values, "<f4") for name, values in row.summaries.items()},
            )
            for row in self.rows
        ]


class _Version(msgspec.Struct):
    format: int


class Store:
    """One writer at a time: the daemon that holds the state folder. Opening writes nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.index = Index()
        path = folder / INDEX
        if path.exists() or any(folder.glob("example-*")):
            version = _read(path, msgspec.json.Decoder(_Version).decode).format
            if version != FORMAT:
                raise EdgedError(
                    f"{folder}: these examples have format {version}, and this release reads "
                    f"format {FORMAT}. Upgrade edged."
                )
            self.index = _read(path, msgspec.json.Decoder(Index).decode)

    def features(self, example: Example) -> Features:
        way_out = f"run `edged examples forget --example {example.id}`"
        return _read(self._path(example), msgspec.msgpack.Decoder(Features).decode, way_out)

    def used_bytes(self) -> int:
        return sum(example.bytes for example in self.index.examples)

    def check_room(self, label: str, size: int) -> None:
        """Refuse an example of `size` bytes that would pass a limit. Nothing is ever evicted."""
        labels = {label, *self.index.seconds()}
        for count, limit, what in (
            (self.used_bytes() + size, MAX_BYTES, f"{MAX_BYTES / 2**20:g} MB"),
            (len(self.index.examples) + 1, MAX_EXAMPLES, f"{MAX_EXAMPLES} examples"),
            (len(labels), MAX_LABELS, f"{MAX_LABELS} labels"),
        ):
            if count > limit:
                raise EdgedError(
                    f"the store of examples would pass its limit of {what}. Nothing was removed: "
                    "make room with `edged examples forget`."
                )

    def add(self, label: str, features: Features) -> Example:
        content = msgspec.msgpack.encode(features)
        self.check_room(label, len(content))
        if not (self.folder / INDEX).exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.update()
        number, now = self.index.last_example + 1, datetime.now(UTC).replace(microsecond=0)
        example = Example(number, label, now, features.rows[-1].end, len(content))
        write_atomically(self._path(example), content)
        self.update(examples=(*self.index.examples, example), last_example=number)
        return example

    def next_model(self) -> Path:
        return self.folder / f"taught-{self.index.last_model + 1}.onnx"

    def update(self, **changes: object) -> None:
        """Change fields of the index, then delete the examples and models that it has dropped."""
        index, before = replace(self.index, **changes), self._files()
        write_atomically(self.folder / INDEX, msgspec.json.format(msgspec.json.encode(index)))
        self.index = index
        for path in before - self._files():
            path.unlink(missing_ok=True)

    def sweep(self) -> None:
        """Delete what a crash left: parts of files, and files that the index has dropped."""
        kept = self._files()
        for pattern in (".*.partial", "training-*", "taught-*.onnx", "example-*.msgpack"):
            for path in set(self.folder.glob(pattern)) - kept:
                path.unlink(missing_ok=True)

    def _files(self) -> set[Path]:
        models = (self.index.choice.file, self.index.previous.file)
        return {*map(self._path, self.index.examples), *(self.folder / m for m in models if m)}

    def _path(self, example: Example) -> Path:
        return self.folder / f"example-{example.id}.msgpack"


def _read(
    path: Path, decode: Callable[[bytes], T], way_out: str = "move its folder away to start afresh"
) -> T:
    try:
        return decode(path.read_bytes())
    except (OSError, msgspec.DecodeError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else f"it is damaged ({error})"
        raise EdgedError(f"{path}: {cause}. Restore it from a copy, or {way_out}.") from error
