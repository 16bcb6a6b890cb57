"""The config's [input] table."""

import re
from pathlib import Path
from typing import Annotated, Literal, TypeAlias
from urllib.parse import urlsplit

import msgspec

from edged.base.argv import looks_like_address

Kind: TypeAlias = Literal["mic", "stream", "command", "file", "stdin"]
Channel: TypeAlias = Annotated[int, msgspec.Meta(ge=1, le=64)]

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+(%\w+)?")
_MALFORMED = (
    "a stream's address looks like rtsp://user:password@host:554/path, and may begin with "
    "rtsps://, http:// or https:// instead. In a password, write / as %2F, ? as %3F and # as %23. "
    "After the host, write @ as %40. For any other protocol, run ffmpeg as input.command"
)


class InputSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    source: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    """By default `command` if there is one, else `mic`."""
    command: tuple[str, ...] = ()
    """A program and its arguments. It writes WAV to its standard output."""
    channels: Annotated[tuple[Channel, ...], msgspec.Meta(max_length=2)] = ()
    """The one or two channels to use, counted from 1. By default the first two."""
    rate: Annotated[int, msgspec.Meta(ge=8_000, le=384_000)] | None = None
    """The rate to ask a microphone for, in Hz."""

    def __post_init__(self) -> None:
        if self.kind == "command" and not self.command:
            raise ValueError('the source "command" needs a list such as command = ["arecord"]')
        if self.kind == "stream" and not _is_well_formed(self.address):
            raise ValueError(_MALFORMED)

    @property
    def kind(self) -> Kind:
        source = self.source or ("command" if self.command else "mic")
        if source.partition(":")[0] == "mic":
            return "mic"
        if looks_like_address(source):
            return "stream"
        if source in ("-", "/dev/stdin"):
            return "stdin"
        return "command" if source == "command" else "file"

    @property
    def address(self) -> str:
        """A stream's address, with its secrets. Spaces around it come from pasting."""
        scheme, colon, rest = (self.source or "").strip().partition(":")
        return scheme.lower() + colon + rest

    @property
    def file(self) -> Path | None:
        return Path(self.name) if self.kind == "file" else None

    @property
    def live(self) -> bool:
        """Whether the source never ends, and is opened again when it fails."""
        return self.kind not in ("file", "stdin")

    @property
    def name(self) -> str:
        """The source, fit for logs and payloads: without a login, a URL's path or any argument."""
        if self.kind == "stream":
            url = urlsplit(self.address)
            return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
        if self.kind == "command":
            return f"command {self.command[0].partition(' ')[0]}"
        return "standard input" if self.kind == "stdin" else self.source or "mic"


def _is_well_formed(address: str) -> bool:
    """An @ after the host means that a raw /, ? or # has cut the password short.

    What stands before it would be taken for the host and port, and be shown and dialled.
    """
    try:
        url = urlsplit(address)
        port = url.port
    except ValueError:
        return False
    return (
        url.scheme in _SCHEMES
        and address.startswith(f"{url.scheme}://")
        and address.isprintable()
        and bool(_HOST.fullmatch(url.hostname or ""))
        and port != 0
        and "@" not in url.path + url.query + url.fragment
    )
