"""Windows and other arrays as bytes: MessagePack, with an array as its type, shape and content."""

from typing import Any, TypeVar

import msgspec
import numpy as np

from edged.dsp.arithmetic import Array

T = TypeVar("T")


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def decode(content: bytes, kind: type[T]) -> T:
    """Raises `msgspec.DecodeError` if `content` is damaged. The arrays are read-only."""
    return msgspec.msgpack.decode(content, type=kind, dec_hook=_to_array)


def _from_array(array: Array) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _to_array(_: type, stored: Any) -> Array:
    dtype, shape, content = stored
    return np.frombuffer(content, dtype).reshape(shape)
