"""Read the arrays of a PyTorch state dict, without PyTorch and without running any of its code.

The file is a zip that holds one pickle and the raw bytes of each tensor. The pickle may name only
the few things that a state dict needs, and each is answered by a stand-in from this module.
"""

import io
import math
import pickle
import zipfile
from collections import OrderedDict
from typing import Any

import numpy as np

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError

MAX_BYTES = 32 << 20
"""Eight times the size of the real checkpoint."""

_STORAGE_TYPES = {
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "DoubleStorage": "<f8",
    "LongStorage": "<i8",
}


def _tensor(
    storage: Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object
) -> Array:
    """A view of `storage`. NumPy refuses one that reaches outside it."""
    if math.prod(shape) > len(storage):
        raise ValueError("a tensor is larger than its storage")
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [n * size for n in strides])


class _StateDictReader(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        super().__init__(io.BytesIO(archive.read(name)))
        self._archive, self._folder = archive, name.removesuffix("/data.pkl")
        self._storages: dict[str, bytes] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _tensor(*arguments)
        if module == "torch" and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        raise EdgedError(
            f"it holds more than weights: it refers to {f'{module}.{name}'[:80]!r}, which was not "
            "run. Save it again with torch.save(model.state_dict(), FILE)."
        )

    def persistent_load(self, identity: Any) -> Array:
        _, dtype, key, _device, _length = identity
        if dtype not in _STORAGE_TYPES.values():
            raise ValueError("a storage has an unknown type")
        if key not in self._storages:
            self._storages[key] = self._archive.read(f"{self._folder}/data/{key}")
        return np.frombuffer(self._storages[key], dtype)


def read_weights(content: bytes) -> dict[str, Array]:
    """The tensors of a file that `torch.save` wrote, by name."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise EdgedError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MB.")
            state = _StateDictReader(archive).load()
        return {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    except EdgedError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise EdgedError(
            "it is damaged, or not a state dict in the zip format of PyTorch 1.6 and later."
        ) from error
