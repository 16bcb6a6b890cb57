"""Whether the length in a WAV or AIFF header is true. FFmpeg takes it on trust."""

import mmap
import os
import re
from typing import BinaryIO, Literal, NamedTuple

_ORDERS: dict[bytes, Literal["little", "big"]] = {
    b"RIFF": "little",
    b"RF64": "little",
    b"BW64": "little",
    b"RIFX": "big",
    b"FORM": "big",
}
_FIRST_CHUNK, _CHUNK_HEADER = 12, 8
_MAX_CHUNKS = 1000
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_SLACK_BYTES = 1024  # padding, or a header that counts itself: some milliseconds at most
_UNSET_SIZES = (2**31, 2**32)  # a writer that cannot seek back leaves a size near one of these
_UNSET_LEEWAY = 2**24


class Lengths(NamedTuple):
    """The bytes of audio that the header states, or None if it was never told, and those there."""

    stated: int | None
    present: int

    @property
    def is_understated(self) -> bool:
        return self.stated is None or self.stated < self.present


def audio_lengths(file: BinaryIO) -> Lengths | None:
    """None if the header is right, or is of another format."""
    order = _ORDERS.get(file.read(4))
    if order is None:
        return None
    file_size, position, long_size = file.seek(0, os.SEEK_END), _FIRST_CHUNK, None
    for _ in range(_MAX_CHUNKS):
        name, size = _chunk_at(file, position, order)
        position += _CHUNK_HEADER
        if name == b"ds64":  # RF64 keeps its sizes here: that of the file, then that of the audio
            long_size = int.from_bytes(file.read(16)[8:], order)
        elif name in (b"data", b"SSND"):
            stated, present = size if long_size is None else long_size, file_size - position
            if abs(present - stated) <= _SLACK_BYTES:
                return None
            if stated < present and _is_metadata(file, position + stated, file_size, order):
                return None
            is_unset = stated == 0 or any(abs(stated - s) < _UNSET_LEEWAY for s in _UNSET_SIZES)
            return Lengths(None if is_unset else stated, present)
        position += size + size % 2
    return None


def corrected_aiff(file: BinaryIO, lengths: Lengths) -> mmap.mmap:
    """A private view of an AIFF file, whose header states all the audio that is present."""
    view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    for start in (_CHUNK_HEADER, len(view) - lengths.present):  # of the file's body, and the audio
        view[start - 4 : start] = min(len(view) - start, 2**32 - 1).to_bytes(4, "big")
    return view


def _chunk_at(file: BinaryIO, position: int, order: Literal["little", "big"]) -> tuple[bytes, int]:
    file.seek(position)
    header = file.read(_CHUNK_HEADER)
    return header[:4], int.from_bytes(header[4:], order)


def _is_metadata(
    file: BinaryIO, position: int, file_size: int, order: Literal["little", "big"]
) -> bool:
    """Whether a chunk or a tag starts there, with or without the byte that pads an odd size."""
    for start in {position, position + position % 2}:
        name, size = _chunk_at(file, start, order)
        if _CHUNK_NAME.fullmatch(name) and start + size <= file_size:
            return True
        file.seek(start)
        if file.read(_CHUNK_HEADER).startswith(_TAGS):
            return True
    return False
