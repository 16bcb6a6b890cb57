"""The taught models' files, and the record of which is chosen. They lie beside the examples."""

import contextlib
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from edged.base.files import write_atomically
from edged.errors import EdgedError
from edged.model.file import Model

FOLDER = "taught"
RECORD = "model.json"
FORMAT = 1

_FILE = re.compile(r"taught-(\d+)\.onnx")
_FileName = Annotated[str, msgspec.Meta(pattern=r"^taught-\d+\.onnx$")]


class Choice(msgspec.Struct, frozen=True):
    """A model's file, or None for no taught model, and the examples that it answers to."""

    file: _FileName | None = None
    fingerprint: str = ""
    examples: tuple[int, ...] | None = None
    """Their numbers, or None if that was not recorded."""


class Adoption(msgspec.Struct, frozen=True):
    """What the user has let taught models replace: a config's `model`, a fleet model's digest."""

    configured: str | None = None
    fleet: str | None = None


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: int = FORMAT
    last_model: int = 0
    current: Choice = Choice()
    previous: Choice = Choice()
    adoption: Adoption = Adoption()


class _ReleasedChoice(msgspec.Struct):
    file: _FileName | None
    replaces: str | None


class _ReleasedIndex(msgspec.Struct):
    """A store of format 1 kept the record in its index."""

    last_model: int
    choice: _ReleasedChoice
    previous: _ReleasedChoice
    trained: str


class TaughtModels:
    """Opening writes nothing. `model` is the chosen one, or if that is `damaged` the one before."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.record = self._read_record()
        self.model = self._load(self.record.current)
        self.damaged = self.record.current.file if self.model is None else None
        if self.damaged:
            self.model = self._load(self.record.previous)

    @property
    def loaded(self) -> Choice:
        """The choice that `model` came from."""
        return self.record.previous if self.damaged else self.record.current

    def install(self, content: bytes, fingerprint: str, examples: tuple[int, ...]) -> None:
        number = self.record.last_model + 1
        model = Model.shared(content, f"taught-{number}")
        choice = Choice(f"{model.name}.onnx", fingerprint, examples)
        write_atomically(self._folder / f"{model.name}.onnx", content)
        self._choose(choice, model, last_model=number)

    def go_back(self, fingerprint: str) -> bool:
        """Choose the model before this one, if it works and was made from just these examples."""
        previous = self.record.previous
        model = self._load(previous) if previous.fingerprint == fingerprint else None
        if model:
            self._choose(previous, model)
        return model is not None

    def retire(self) -> None:
        """Choose no taught model. This needs no room on the disk."""
        self.record = replace(self.record, current=Choice(), previous=self.loaded)
        self.model = self.damaged = None
        with contextlib.suppress(OSError):
            self.save()

    def drop_forgotten(self, kept: Collection[int], *, unsure: bool) -> None:
        """Delete the spare model if it learned from an example that is no longer `kept`.

        `unsure` is what to do with one whose examples were not recorded.
        """
        previous = self.record.previous
        forgotten = unsure if previous.examples is None else set(previous.examples) - set(kept)
        if previous.file and forgotten:
            (self._folder / previous.file).unlink(missing_ok=True)
            self.record = replace(self.record, previous=Choice())
            if self.damaged:
                self.model = None
            with contextlib.suppress(OSError):
                self.save()

    def adopt(self, adoption: Adoption) -> None:
        self._write(replace(self.record, adoption=adoption))

    def save(self) -> None:
        """Writes nothing if the file is up to date."""
        with contextlib.suppress(OSError):
            if (self._folder / RECORD).read_bytes() == _encode(self.record):
                return
        self._write(self.record)

    def _choose(self, choice: Choice, model: Model, **changes: int) -> None:
        self._write(replace(self.record, current=choice, previous=self.loaded, **changes))
        self.model, self.damaged = model, None

    def _write(self, record: Record) -> None:
        """Then delete the models that it does not name."""
        write_atomically(self._folder / RECORD, _encode(record))
        self.record = record
        for name in set(self._files().values()) - {record.current.file, record.previous.file}:
            (self._folder / name).unlink(missing_ok=True)

    def _load(self, choice: Choice) -> Model | None:
        with contextlib.suppress(EdgedError):
            return Model.load(self._folder / choice.file) if choice.file else None
        return None

    def _files(self) -> dict[int, str]:
        found = (_FILE.fullmatch(path.name) for path in self._folder.glob("taught-*.onnx"))
        return {int(match[1]): match[0] for match in found if match}

    def _read_record(self) -> Record:
        """Without a usable record, the newest file is chosen until a new model is trained."""
        unreadable = OSError, msgspec.DecodeError, UnicodeError
        files = self._files()
        newest = max(files, default=0)
        with contextlib.suppress(*unreadable):
            record = msgspec.json.decode((self._folder / RECORD).read_bytes(), type=Record)
            return replace(record, last_model=max(record.last_model, newest))
        with contextlib.suppress(*unreadable):
            old = msgspec.json.decode(
                (self._folder / "index.json").read_bytes(), type=_ReleasedIndex
            )
            if old.last_model >= newest:
                return Record(
                    last_model=old.last_model,
                    current=Choice(old.choice.file, old.trained),
                    previous=Choice(old.previous.file),
                    adoption=Adoption(old.choice.replaces),
                )
        return Record(last_model=newest, current=Choice(files.get(newest)))


def _encode(record: Record) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record))
