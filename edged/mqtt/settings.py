"""The [mqtt] table of the config, and the rules for names in topics."""

from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import msgspec

from edged.errors import UsageError

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
MAX_TOPIC_PART = 200


@dataclass(frozen=True, slots=True)
class Address:
    """A broker's URL, taken apart. As text it leaves out the login, so it is safe to show."""

    scheme: str
    host: str
    port: int
    path: str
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
    prefix: str = "edged"
    home_assistant: bool = True
    remote_control: bool = False
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    def __repr__(self) -> str:
        return f"MqttSettings(prefix={self.prefix!r}, ...)"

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
                "mqtt.url: the broker's URL needs a host, and any port must be from 1 to 65535, "
                "as in mqtt://broker.local:1883. A password belongs in mqtt.password_file."
            ) from None
        if parts.scheme not in PORTS:
            raise UsageError(
                "mqtt.url: the broker's URL must start with mqtt://, mqtts://, ws:// or wss://."
            )
        path = parts.path + (f"?{parts.query}" if parts.query else "")
        login = [unquote(part) if part else None for part in (parts.username, parts.password)]
        address = Address(parts.scheme, host, port or PORTS[parts.scheme], path, *login)
        if path.strip("/") and not address.websocket:
            raise UsageError("mqtt.url: only WebSocket URLs have a path. Topics take mqtt.prefix.")
        return address

    def problems(self) -> list[str]:
        """Everything that is wrong, each starting with its key. Reads no file."""
        found = []
        if not all(map(_is_topic_level, self.prefix.split("/"))) or self.prefix.startswith("$"):
            found.append(
                f"mqtt.prefix: {self.prefix[:MAX_TOPIC_PART]!r} cannot start a topic. Use words "
                'joined by "/", such as "home/edged", without "+", "#" or a leading "$".'
            )
        if self.key_file and not self.cert_file:
            found.append("mqtt.key_file: a key needs its certificate. Set mqtt.cert_file too.")
        try:
            if self.url and not self.address().tls and (self.ca_file or self.cert_file):
                found.append(
                    "mqtt.url: certificates are set, but this URL is not encrypted. "
                    "Start it with mqtts:// or wss://."
                )
        except UsageError as error:
            found.append(str(error))
        return found


def name_problem(name: str) -> str | None:
    """Why `name` cannot be a device's level in its topics, if it cannot."""
    if _is_topic_level(name):
        return None
    return (
        f"name: {name[:MAX_TOPIC_PART]!r} cannot be part of a topic. "
        f'Use 1 to {MAX_TOPIC_PART} printable characters without "/", "+" or "#".'
    )


def _is_topic_level(text: str) -> bool:
    fits = bool(text.strip()) and len(text) <= MAX_TOPIC_PART
    return fits and text.isprintable() and not set(text) & set("/+#")
