"""A release: the signed statement of which model a group runs, and where its parts lie.

On the broker it is a signature of 64 bytes and then JSON. It names each model by its SHA-256, so
the one signature covers the parts too.
"""

import hashlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated

import msgspec

from edged.errors import EdgedError
from edged.fleet import keys

FORMAT = 1
MAX_MODEL_BYTES = 16 << 20
MIN_PART_BYTES, MAX_PART_BYTES = 256, 96 << 10
EVERYONE = 100

_SIGNED_AS = b"edged fleet release\0"
"""Signed before the JSON, so nothing else that the key signs can pass for a release."""

_LAST_SERIAL = 250_000_000_000_000
"""The last that is still a date."""


class ReleaseError(EdgedError):
    """Its text completes the sentence "The release ..."."""


class Parcel(msgspec.Struct, frozen=True, kw_only=True):
    """A model on the broker. `digest` is the one that health shows."""

    name: str
    digest: str
    sha256: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
    size: Annotated[int, msgspec.Meta(ge=1)]
    part_bytes: Annotated[int, msgspec.Meta(ge=MIN_PART_BYTES, le=MAX_PART_BYTES)]

    @property
    def parts(self) -> int:
        return -(-self.size // self.part_bytes)

    def same_parts(self, other: "Parcel") -> bool:
        return (self.sha256, self.part_bytes) == (other.sha256, other.part_bytes)

    def __str__(self) -> str:
        return f'"{self.name}" ({self.digest})'


class Release(msgspec.Struct, frozen=True, kw_only=True):
    """`serial` only ever grows, rollbacks included. It is the time of release, in milliseconds.

    `models` are newest first. `share` percent of the group run the first and the rest the second.
    Further ones are kept for rollbacks. Where there is none, a device runs its own.
    """

    format: int = FORMAT
    prefix: str
    group: str
    serial: Annotated[int, msgspec.Meta(ge=0, le=_LAST_SERIAL)]
    share: Annotated[int, msgspec.Meta(ge=1, le=EVERYONE)] = EVERYONE
    models: tuple[Parcel, ...]
    forgot_earlier: bool = False
    """Whether there were models before the last of `models`."""

    @property
    def time(self) -> str:
        return f"{datetime.fromtimestamp(self.serial / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"

    def reaches(self, device: str) -> bool:
        """A device's place depends only on its name and group, so a wider share keeps it in."""
        place = hashlib.sha256(f"{self.group}/{device}".encode()).digest()
        return int.from_bytes(place) % EVERYONE < self.share

    def model_for(self, device: str) -> Parcel | None:
        models = self.models if self.reaches(device) else self.models[1:]
        return models[0] if models else None

    def part_topics(self, model: Parcel) -> list[str]:
        return [self.part_topic(model, number) for number in range(model.parts)]

    def part_topic(self, model: Parcel, number: int) -> str:
        return f"{_root(self.prefix, self.group)}/{model.sha256[:16]}.{model.part_bytes}.{number}"


class _Format(msgspec.Struct):
    format: int


def _root(prefix: str, group: str) -> str:
    return f"{prefix}/_fleet/{group}"


def release_topic(prefix: str, group: str) -> str:
    return f"{_root(prefix, group)}/release"


def seal(release: Release, sign: Callable[[bytes], bytes]) -> bytes:
    body = msgspec.json.encode(release)
    return sign(_SIGNED_AS + body) + body


def unseal(sealed: bytes, public_key: bytes, prefix: str, group: str) -> Release:
    """Nothing is parsed unless the signature holds."""
    signature, body = sealed[: keys.SIGNATURE_BYTES], sealed[keys.SIGNATURE_BYTES :]
    if not keys.is_signed(public_key, signature, _SIGNED_AS + body):
        raise ReleaseError("has no valid signature: it is unsigned, altered or of another key")
    try:
        if (found := msgspec.json.decode(body, type=_Format).format) != FORMAT:
            raise ReleaseError(f"has format {found}, and this edged reads {FORMAT}: upgrade it")
        release = msgspec.json.decode(body, type=Release)
    except (msgspec.DecodeError, ValueError) as error:
        raise ReleaseError(f"is malformed ({error})") from error
    if (release.prefix, release.group) != (prefix, group):
        raise ReleaseError(f'was signed for another group, "{release.group}" of {release.prefix}/')
    return release


class Download:
    """Gathers a model's parts in order. No byte is handed on until all of them match."""

    def __init__(self, release: Release, model: Parcel) -> None:
        if model.size > MAX_MODEL_BYTES:
            raise EdgedError(f"it is larger than the limit of {MAX_MODEL_BYTES >> 20} MB.")
        self._release, self.model = release, model
        self._parts: list[bytes] = []

    @property
    def topic(self) -> str:
        """That of the next part."""
        return self._release.part_topic(self.model, len(self._parts))

    @property
    def position(self) -> str:
        return f"part {len(self._parts) + 1} of {self.model.parts}"

    def add(self, part: bytes | None) -> bytes | None:
        """The whole model, once this is its last part."""
        model = self.model
        left = model.size - len(self._parts) * model.part_bytes
        if part is None or len(part) != min(left, model.part_bytes):
            raise EdgedError(f"{self.position} was altered, and has not the size that was signed.")
        self._parts.append(part)
        if len(self._parts) < model.parts:
            return None
        content = b"".join(self._parts)
        if hashlib.sha256(content).hexdigest() != model.sha256:
            raise EdgedError("it was altered, and no longer matches its signature.")
        return content
