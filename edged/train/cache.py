"""The feature cache: one file per extracted clip, of which the least recently used go first."""

import hashlib
import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import msgspec

import edged
from edged.base import folders
from edged.features import registry, stored
from edged.features.pipeline import Window
from edged.plugin import Plugin
from edged.train.examples import Copy

MAX_BYTES = 2 << 30
_CODE = (
    "dsp/*.py",
    "features/*.py",
    "inputs/*.py",
    "model/backbone/*.py",
    "train/copies.py",
    "train/microphones.py",
)


class Features(msgspec.Struct):
    """What extraction finds in a clip. `digest` is of its samples, whatever file holds them."""

    digest: str
    format: str
    windows: list[Window]
    copies: list[Copy] = []


@dataclass(frozen=True)
class Cache:
    """A cache that cannot be read or written only costs time, so its errors are passed over."""

    folder: Path
    salt: bytes

    @classmethod
    def open(cls, plugins: Mapping[str, Plugin], *settings: object) -> "Cache":
        """Keys cover the code too, so that an edited plugin never meets its old numbers."""
        package = Path(edged.__file__).parent
        code = [path for pattern in _CODE for path in sorted(package.glob(pattern))]
        code += [Path(inspect.getfile(type(plugin))) for plugin in plugins.values()]
        records = {name: registry.record(plugin) for name, plugin in plugins.items()}
        weights = [plugin.fingerprint() for plugin in plugins.values()]
        parts = [edged.__version__, av.__version__, records, weights, settings]
        salt = msgspec.msgpack.encode([*parts, *(path.read_bytes() for path in code)])
        return cls(folders.cache_folder() / "features", hashlib.sha256(salt).digest())

    def _path(self, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(self.salt + key.encode()).hexdigest()[:32]}.features"

    def get(self, key: str) -> Features | None:
        path = self._path(key)
        with suppress(OSError, ValueError, msgspec.DecodeError):
            features = stored.decode(path.read_bytes(), Features)
            path.touch()
            return features
        return None

    def put(self, key: str, features: Features) -> None:
        """A file that is only partly written does not decode, so it counts as absent."""
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path(key).write_bytes(stored.encode(features))

    def trim(self) -> None:
        with suppress(OSError):
            files = [(path.stat(), path) for path in self.folder.glob("*.features")]
            total = 0
            for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
                total += status.st_size
                if total > MAX_BYTES:
                    path.unlink()
