"""Where the page listens, and whether it asks for a token."""

import errno
import fcntl
import ipaddress
import logging
import secrets
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from edged.base.files import write_atomically
from edged.errors import EdgedError, UsageError
from edged.outputs.control import Commands
from edged.outputs.web.listener import Listener
from edged.outputs.web.routes import Routes
from edged.outputs.web.settings import WebSettings
from edged.outputs.web.timeline import Timeline

log = logging.getLogger(__name__)

ACCESS_FILE = "page.json"
FORMAT = 1
_PORTS_TRIED = 10
_SIOCGIFADDR = 0x8915


class _Access(msgspec.Struct, frozen=True):
    """`network` is set by `edged page --network`."""

    format: int = FORMAT
    token: str = ""
    network: bool = False


class _Wish(msgspec.Struct, forbid_unknown_fields=True):
    network: bool | None = None


class Page:
    """`snapshot` gives the daemon's status. `url` is None, and `problem` says why, if it is off."""

    def __init__(
        self, state_dir: Path, snapshot: Callable[[], dict[str, Any]], commands: Commands
    ) -> None:
        self.timeline = Timeline()
        self.url: str | None = None
        self.problem: str | None = None
        self._file, self._snapshot, self._commands = state_dir / ACCESS_FILE, snapshot, commands
        self._lock = threading.RLock()
        self._settings = WebSettings(enabled=False)
        self._listener: Listener | None = None
        self._host, self._token = "", ""

    def configure(self, settings: WebSettings) -> None:
        """Start, move or stop the page. A failure is logged, and the daemon goes on."""
        with self._lock:
            if settings != self._settings or self._listener is None:
                self._settings = settings
                self._restart(settings.port)

    def command(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The links, token included. `network` opens the page up, or closes it and ends the token.

        Only the state folder's owner may call this.
        """
        try:
            wish = msgspec.convert(arguments, _Wish)
        except msgspec.ValidationError as error:
            raise UsageError(f"page: {error}") from error
        with self._lock:
            if not self._settings.enabled:
                raise EdgedError("the page is off. Set `enabled = true` under [web] in the config.")
            if wish.network is not None:
                self._write(_Access(FORMAT, self._token if wish.network else "", wish.network))
            if wish.network is not None or self._listener is None:
                self._restart(self._listener.port if self._listener else self._settings.port)
            if self._listener is None:
                raise EdgedError(self.problem)
            query = f"?token={self._token}" if self._token else ""
            links = [_url(host, self._listener.port) + query for host in _reachable(self._host)]
            return {"url": links[0], "urls": links, "network": bool(self._token)}

    def close(self) -> None:
        with self._lock:
            if self._listener:
                self._listener.close()
            self._listener = self.url = self.problem = None

    def _restart(self, port: int) -> None:
        self.close()
        if not self._settings.enabled:
            return
        try:
            self._host, self._token = self._access()
            self._listener = self._listen(port)
        except (OSError, EdgedError) as error:
            self.problem = f"the page is off: {error}"
            log.warning("%s", self.problem)
            return
        self.url = _url(_reachable(self._host)[0], self._listener.port)
        hint = " (`edged page` prints the link with its token)" if self._token else ""
        log.info("The live page is at %s%s", self.url, hint)

    def _access(self) -> tuple[str, str]:
        """The address to listen on, and the token, which any address but loopback must have."""
        access, address = self._read(), self._settings.address()
        if address.is_loopback and not access.network:
            return str(address), ""
        if not access.token:
            access = _Access(FORMAT, secrets.token_urlsafe(18), access.network)
            self._write(access)
        return "0.0.0.0" if address.is_loopback else str(address), access.token

    def _read(self) -> _Access:
        try:
            access = msgspec.json.decode(self._file.read_bytes(), type=_Access)
        except FileNotFoundError:
            return _Access()
        except (msgspec.DecodeError, UnicodeError) as error:
            raise EdgedError(f"{self._file} is damaged. `edged page --local` resets it.") from error
        if access.format != FORMAT:
            raise EdgedError(f"{self._file} is from a newer release. Upgrade edged, or delete it.")
        return access

    def _write(self, access: _Access) -> None:
        write_atomically(self._file, msgspec.json.encode(access), mode=0o600)

    def _listen(self, port: int) -> Listener:
        routes = Routes(self._snapshot, self._commands, self.timeline, self._token or None)
        for candidate in [*range(port, min(port + _PORTS_TRIED, 65536)), 0]:
            try:
                listener = Listener(self._host, candidate, routes.answer)
            except OSError as error:
                cause = error.strerror
                if error.errno != errno.EADDRINUSE:
                    break
            else:
                if candidate != port:
                    log.warning("Port %d is taken, so the page uses %d.", port, listener.port)
                return listener
        raise EdgedError(f"cannot listen on {self._host}, port {port}: {cause}. Check [web].")


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def _reachable(host: str) -> list[str]:
    """The addresses at which a listener on `host` is found. Only the kernel is asked."""
    if not ipaddress.ip_address(host).is_unspecified:
        return [host]
    found = []
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        for line in Path("/proc/self/net/dev").read_text().splitlines()[2:]:
            with suppress(OSError):  # an interface with no address
                interface = struct.pack("256s", line.split(":")[0].strip().encode())
                found.append(socket.inet_ntoa(fcntl.ioctl(probe, _SIOCGIFADDR, interface)[20:24]))
    return [address for address in found if not address.startswith("127.")] or ["127.0.0.1"]
