"""The [mqtt] table of the config."""

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import msgspec

from edged.errors import UsageError

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
PREFIX = re.compile(r"(?!\$)[^/+#]{1,100}(/[^/+#]{1,100}){0,7}")
MAX_CLIENT_ID_LENGTH = 128


@dataclass(frozen=True, slots=True)
class Address:
    """A broker's URL, taken apart. As text it leaves out the login, so it is safe to show."""

    scheme: str
    host: str
    port: int
    path: str = field(repr=False)
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)

    @property
    def tls(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @property
    def websocket(self) -> bool:
        return self.scheme in ("ws", "wss")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"


class MqttSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A login in `url` beats `username` and `password`, and `password` beats `password_file`."""

    url: str | None = None
    username: str | None = None
    password: str | None = None
    password_file: str | None = None
    client_id: str | None = None
    prefix: str = "edged"
    home_assistant: bool = True
    discovery_prefix: str = "homeassistant"
    remote_control: bool = False
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    def __post_init__(self) -> None:
        for key, prefix in (("prefix", self.prefix), ("discovery_prefix", self.discovery_prefix)):
            if not (PREFIX.fullmatch(prefix) and prefix.isprintable()):
                raise UsageError(
                    f"{key}: {prefix[:100]!r} cannot start a topic. Use up to 8 words "
                    'joined by "/", such as "home/edged", without "+", "#" or a leading "$".'
                )
        client_id = self.client_id or ""
        if len(client_id) > MAX_CLIENT_ID_LENGTH or not client_id.isprintable():
            raise UsageError(f"client_id: use up to {MAX_CLIENT_ID_LENGTH} printable characters.")
        if self.key_file and not self.cert_file:
            raise UsageError("key_file: a key needs its certificate. Set cert_file too.")
        if self.url and not self.address().tls and (self.ca_file or self.cert_file):
            raise UsageError(
                "url: certificates are set, but this URL is not encrypted. "
                "Start it with mqtts:// or wss://."
            )

    def __repr__(self) -> str:
        return f"MqttSettings(prefix={self.prefix!r}, ...)"

    def for_input(self, name: str) -> "MqttSettings":
        """The settings of a further input of one daemon, which needs a client id of its own."""
        if not self.client_id:
            return self
        return msgspec.structs.replace(self, client_id=f"{self.client_id}-{name}")

    def device_id(self, name: str) -> str:
        """An id of the characters that discovery allows, which no other prefix and name share."""
        plain = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
        if self.prefix == "edged" and plain == name:
            return f"edged_{name}"
        digest = hashlib.sha256(f"{self.prefix}/{name}".encode()).hexdigest()[:8]
        return f"edged_{plain[:40]}_{digest}"

    def client_id_of(self, name: str) -> str:
        return self.client_id or self.device_id(name)

    def address(self) -> Address:
        """Errors never quote the URL: in a malformed one, any part may be the password."""
        url = (self.url or "").strip()
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            host, port = parts.hostname or "", parts.port
            host.encode("idna")
            if not host or " " in host or port == 0 or "@" in url.replace(parts.netloc, "", 1):
                raise ValueError
        except ValueError:
            raise UsageError(
                "url: the broker's URL needs a host, and any port must be from 1 to 65535, "
                "as in mqtt://broker.local:1883. A password belongs in password_file."
            ) from None
        if parts.scheme not in PORTS:
            raise UsageError(
                "url: the broker's URL must start with mqtt://, mqtts://, ws:// or wss://."
            )
        path = parts.path + (f"?{parts.query}" if parts.query else "")
        login = [unquote(part) if part else None for part in (parts.username, parts.password)]
        address = Address(parts.scheme, host, port or PORTS[parts.scheme], path, *login)
        if path.strip("/") and not address.websocket:
            raise UsageError("url: only WebSocket URLs have a path. Topics take prefix.")
        return address
