"""The feature cache: one file per extracted clip, of which the least recently used go first."""

import hashlib
import inspect
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import msgspec
import numpy as np

import edged
from edged.dsp.arithmetic import Array
from edged.features import registry
from edged.features.pipeline import Window
from edged.plugin import Plugin

MAX_BYTES = 2 << 30


class Features(msgspec.Struct):
    """What extraction finds in a clip. `digest` is of its samples, whatever file holds them."""

    digest: str
    format: str
    windows: list[Window]


@dataclass(frozen=True)
class Cache:
    """A cache that cannot be read or written only costs time, so its errors are passed over."""

    folder: Path
    salt: bytes

    @classmethod
    def open(cls, plugins: Mapping[str, Plugin], *settings: object) -> "Cache":
        """Keys cover the code too, so that an edited plugin never meets its old numbers."""
        package = Path(edged.__file__).parent
        code = sorted(package.glob("dsp/*.py"))
        readers = ("inputs/audio", "inputs/recording", "features/pipeline")
        code += [package / f"{name}.py" for name in readers]
        code += [Path(inspect.getfile(type(plugin))) for plugin in plugins.values()]
        records = {name: registry.record(plugin) for name, plugin in plugins.items()}
        parts = [edged.__version__, av.__version__, records, settings]
        salt = msgspec.msgpack.encode([*parts, *(path.read_bytes() for path in code)])
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cls(home.absolute() / "edged" / "features", hashlib.sha256(salt).digest())

    def _path(self, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(self.salt + key.encode()).hexdigest()[:32]}.features"

    def get(self, key: str) -> Features | None:
        path = self._path(key)
        with suppress(OSError, ValueError, msgspec.DecodeError):
            features = msgspec.msgpack.decode(path.read_bytes(), type=Features, dec_hook=_to_array)
            path.touch()
            return features
        return None

    def put(self, key: str, features: Features) -> None:
        """A file that is only partly written does not decode, so it counts as absent."""
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path(key).write_bytes(msgspec.msgpack.encode(features, enc_hook=_from_array))

    def trim(self) -> None:
        with suppress(OSError):
            files = [(path.stat(), path) for path in self.folder.glob("*.features")]
            total = 0
            for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
                total += status.st_size
                if total > MAX_BYTES:
                    path.unlink()


def _from_array(array: Array) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _to_array(_: type, stored: Any) -> Array:
    dtype, shape, content = stored
    return np.frombuffer(content, dtype).reshape(shape)
