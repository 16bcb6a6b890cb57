"""Where the converted backbone is kept, and how it is loaded."""

import hashlib
import os
import sys
from pathlib import Path

from edged.errors import EdgedError
from edged.model.backbone import network
from edged.model.backbone.network import Network

FILE_NAME = "mn04_as-1.onnx"
"""The number is the file's format: its inputs, its outputs and its seal."""

_SEAL_HEADER = b"\x32\x40"
"""Opens a protobuf field that ONNX reads as the model's doc string, 64 bytes long."""
_SEAL_BYTES = len(_SEAL_HEADER) + 64


def user_path() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")  # noqa: PTH111
    return Path(data) / "edged" / FILE_NAME


def program_path() -> Path:
    """Beside the program, where a service with no home folder finds it."""
    return Path(sys.prefix) / "share" / "edged" / FILE_NAME


def find() -> Path | None:
    """The installed file. The user's own comes before the program's."""
    for path in (user_path(), program_path()):
        if os.path.exists(path):  # noqa: PTH110, as Path.exists raises on a closed folder
            return path
        network.release(path)
    return None


def seal(graph: bytes) -> bytes:
    """The same ONNX model, ending in its own checksum."""
    return graph + _seal_of(graph)


def _seal_of(graph: bytes | memoryview) -> bytes:
    return _SEAL_HEADER + hashlib.sha256(graph).hexdigest().encode()


def _is_sealed(content: bytes) -> bool:
    return content[-_SEAL_BYTES:] == _seal_of(memoryview(content)[:-_SEAL_BYTES])


def _open_sealed(path: Path) -> Network:
    if not _is_sealed(path.read_bytes()):
        raise EdgedError("the backbone is damaged. Run `edged backbone install` again.")
    return Network(path)


def load() -> Network:
    """The backbone that is installed now. After the first call, this only looks at the file."""
    path = find()
    if path is None:
        raise EdgedError("the backbone is not installed. Run `edged backbone install`.")
    return network.shared(path, _open_sealed)
