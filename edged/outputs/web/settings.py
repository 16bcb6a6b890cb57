"""The `[web]` table of the config."""

import ipaddress
from typing import Annotated

import msgspec


class WebSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """On any `host` but loopback the page asks for a token. Port 0 takes any free port."""

    enabled: bool = True
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 8765

    def __post_init__(self) -> None:
        try:
            self.address()
        except ValueError:
            raise ValueError(
                f'host: "{self.host}" is not an IP address. Use "127.0.0.1" for this machine '
                'alone, or "0.0.0.0" for your network.'
            ) from None

    def address(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        return ipaddress.ip_address("127.0.0.1" if self.host == "localhost" else self.host)
