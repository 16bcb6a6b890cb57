"""The `[web]` table of the config."""

import ipaddress
from typing import Annotated

import msgspec


class WebSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """On any `host` but loopback even a look needs the token. Port 0 takes any free port."""

    enabled: bool = True
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 8765
    ingress_from: str | None = None
    """The address of Home Assistant's Supervisor. Only it gets in, and it needs no token."""

    def __post_init__(self) -> None:
        try:
            self.address()
        except ValueError:
            raise ValueError(
                f'host: "{self.host}" is not an IP address. Use "127.0.0.1" for this machine '
                'alone, or "0.0.0.0" for your network.'
            ) from None
        if self.ingress_from is not None:
            try:
                ipaddress.ip_address(self.ingress_from)
            except ValueError:
                raise ValueError(
                    f'ingress_from: "{self.ingress_from}" is not an IP address. '
                    'Home Assistant\'s Supervisor is at "172.30.32.2".'
                ) from None

    def address(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        return ipaddress.ip_address("127.0.0.1" if self.host == "localhost" else self.host)
